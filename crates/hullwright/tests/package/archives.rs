//! The tarball and the .deb, unpacked outside the checkout.

use crate::support::{Run, Sandbox};
use crate::{HULLWRIGHT, command, in_checkout, shell};

mod server {
    use super::*;

    #[test]
    fn each_package_holds_a_working_program_with_its_manual_and_completions() {
        let sandbox = Sandbox::new();
        let mut package = command(&sandbox, in_checkout("scripts/package"));
        Run::of(package.args(["--binary", HULLWRIGHT, "--out", "out"]).env("SOURCE_DATE_EPOCH", "1700000000")).exits(0);
        assert_eq!(shell(&sandbox, "cd out; sha256sum --check SHA256SUMS").lines().count(), 2);
        shell(
            &sandbox,
            "mkdir tar; tar -xf out/*.tar.gz -C tar --strip-components 1; dpkg-deb --raw-extract out/*.deb deb",
        );

        for (prefix, zsh, manual, licence) in
            [("tar", "site-functions", "1", "LICENSE"), ("deb/usr", "vendor-completions", "1.gz", "copyright")]
        {
            for (file, text) in [
                ("bash-completion/completions/hullwright".to_owned(), "complete -F"),
                (format!("zsh/{zsh}/_hullwright"), "#compdef hullwright"),
                ("fish/vendor_completions.d/hullwright.fish".to_owned(), "complete -c hullwright"),
                (format!("man/man1/hullwright.{manual}"), ".TH"),
                (format!("man/man1/hullwright-apply.{manual}"), "destroy"),
                (format!("doc/hullwright/{licence}"), "Apache"),
            ] {
                assert!(
                    shell(&sandbox, &format!("zcat --force {prefix}/share/{file}")).contains(text),
                    "{prefix}: {file}"
                );
            }
            let project = Sandbox::new();
            let hullwright = |name| Run::of(command(&project, sandbox.path(prefix).join("bin/hullwright")).arg(name));
            hullwright("init").exits(0);
            hullwright("check").exits(0).says("1 unit checked");
        }

        shell(&sandbox, "cd deb; md5sum --check DEBIAN/md5sums");
        let depends = shell(&sandbox, "dpkg-deb --field out/*.deb Depends");
        assert!(depends.starts_with("libc6 (>= ") && depends.contains("openssh-client"), "{depends}");
    }
}
