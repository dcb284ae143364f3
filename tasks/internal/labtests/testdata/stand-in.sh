#!/bin/sh
# Stands in for rpm, dnf, lsmod and modprobe, by the name that it is called by.
# What is installed or loaded is a file in /tmp/have, which holds its version.
mkdir -p /tmp/have
cd /tmp/have || exit
for last; do :; done
case "${0##*/} $1" in
'rpm -qa') if [ "$2" = --qf ]; then printf 'socat\t1.7\tx86_64\t5.el9\t(none)\n'; else grep -r . .; fi ;;
'rpm -q') [ -e "$last" ] ;;
'lsmod ') for name in *; do echo "$name 4096 0"; done ;;
'dnf check-update') [ "$(cat "$last")" = 2 ] || exit 100 ;;
*)
	echo "${0##*/} $*" >>/tmp/calls
	case $1 in
	install) [ "$last" != missing ] || { echo 'No match for argument' >&2 && exit 1; } && echo 1 >"$last" ;;
	upgrade) echo 2 >"$last" ;;
	remove | -r) rm "$(echo "$last" | tr - _)" ;;
	--) echo 1 >"$(echo "$2" | tr - _)" ;;
	esac
	;;
esac
