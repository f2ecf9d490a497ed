# shellcheck shell=bash
# For scripts to source. `timed NAME COMMAND...` notes how long a part takes, and the outermost script ends with the list.

timed() {
    local start=$SECONDS status=0
    "${@:2}" || status=$?
    printf '%5d s  %s%s\n' $((SECONDS - start)) "$1" "$( ((status == 0)) || echo ': FAILED')" >>"$HULLWRIGHT_TEST_TIMES"
    return $status
}

if [[ -z ${HULLWRIGHT_TEST_TIMES:-} ]]; then
    HULLWRIGHT_TEST_TIMES=$(mktemp)
    export HULLWRIGHT_TEST_TIMES
    trap 'printf "\n%s\n%5d s  in all\n" "$(<"$HULLWRIGHT_TEST_TIMES")" $SECONDS; rm "$HULLWRIGHT_TEST_TIMES"' EXIT
fi
