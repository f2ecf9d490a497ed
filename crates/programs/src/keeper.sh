#!/bin/sh
# Usage: keeper.sh FOLDER
# Reads process ids until its input ends, which happens however hullwright ends. Then kills them and removes the folder.
folder=$1
shift
while read -r pid; do set -- "$@" "$pid"; done
[ $# = 0 ] || kill -KILL "$@"
# A program that was just killed may still be writing.
for _ in 1 2 3 4 5 6 7 8 9 10; do
    rm -rf -- "$folder" && break
    sleep 0.2
done
