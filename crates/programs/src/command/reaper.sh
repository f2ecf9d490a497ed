#!/bin/sh
# Reads lines "+ SIGNAL:ID" and "- SIGNAL:ID" until its input ends, which happens however hullwright ends. Then signals
# what is still listed. A negative id is a process group.
running=' '
while read -r sign id; do
    case "$sign$running" in
    +*) running="$running$id " ;;
    *" $id "*) running="${running%%" $id "*} ${running#*" $id "}" ;;
    esac
done
for id in $running; do kill -s "${id%:*}" -- "${id#*:}"; done
