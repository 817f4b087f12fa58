#!/usr/bin/env bash
# The main jobs, on simulated recordings. Usage: tour.sh OUTPUT_FOLDER, with kinema on the PATH.
set -euo pipefail
data=$(dirname "$0")/data
out=${1:?name a folder for the results}
mkdir -p "$out"

show() { printf '\n$ %s\n' "$*" >&2 && "$@"; }

# Learn a reach from six demonstrations, then make one that ends at a new goal after 2 seconds.
show kinema inspect "$data/reach/demo1.csv"
show kinema learn "$data/reach" -o "$out/reach.json"
show kinema generate "$out/reach.json" --duration 2 --via 2:0.55,0.15,0.12 --rate 4

# Learn three gestures, then recognise new ones.
show kinema train "$data/gestures_train.ts" -o "$out/gestures.json"
show kinema classify "$out/gestures.json" "$data/gestures_test.ts"
