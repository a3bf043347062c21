# Leaves processes behind, in each of the ways that a tool can.
#
#   litter.sh scatter NAME   start an orphan and a daemon, and exit
#   litter.sh hide           start a daemon that has no environment, and exit
#   litter.sh work           scatter, write to the FIFO "working", and never exit
#
# A command substitution ends when its output is closed, which linger does
# once it is in place.
case $1 in
scatter)
	: "$(sh "$0" linger "$2-orphan" &)"
	: "$(setsid sh "$0" resist "$2-daemon" &)"
	;;
hide)
	: "$(setsid env -i /bin/sh "$0" resist hidden-daemon &)"
	;;
work)
	sh "$0" scatter late
	echo >working
	tail -f /dev/null
	;;
linger | resist)
	if [ "$1" = resist ]; then trap '' HUP INT TERM; fi
	exec </dev/null >/dev/null 2>&1
	tail -f /dev/null
	;;
esac
exit
