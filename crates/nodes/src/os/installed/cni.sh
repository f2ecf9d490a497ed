#!/bin/bash
# The distribution installs its CNI plugins in /usr/lib/cni, and network add-ons theirs in /opt/cni/bin. containerd 1
# reads one folder, so the second gets each plugin of the first that it lacks. Links would dangle in Multus's pod.

exec 8</usr/lib/cni
flock 8
folder=/opt/cni/bin
# A second name of each copy tells it from an add-on's file.
ours=$folder/.distribution
[ "$(readlink $folder)" != /usr/lib/cni ] || rm $folder
mkdir -p $ours

due=()
for plugin in /usr/lib/cni/*; do
    name=${plugin##*/}
    if [[ -f $plugin && (! -e $folder/$name || $folder/$name -ef $ours/$name && $plugin -nt $ours/$name) ]]; then
        due+=("$name")
    fi
done
if [ ${#due[@]} != 0 ]; then
    cp -pL --remove-destination "${due[@]/#//usr/lib/cni/}" $ours/
    ln -f "${due[@]/#/$ours/}" $folder/
fi
