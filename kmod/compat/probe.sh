#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# probe.sh PROBES.C OUTPUT.H RELEASE COMPILER [FLAG...]
# Defines HAVE_X for each section "#ifdef PROBE_X" that compiles.
set -eu
probes=$1 output=$2 release=$3
shift 3

# Stop if the file does not compile without any probe, because every probe would then fail too.
"$@" -fsyntax-only "$probes"
{
	echo "/* What Linux $release has. */"
	sed -n 's/^#ifdef PROBE_//p' "$probes" | while read -r name; do
		if "$@" -Werror=implicit-function-declaration -fsyntax-only "-DPROBE_$name" \
			"$probes" 2>/dev/null; then
			echo "#define HAVE_$name 1"
		fi
	done
} >"$output.tmp"
mv "$output.tmp" "$output"
