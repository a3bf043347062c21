// Package landlock restricts a new process with Linux's Landlock, and leaves
// the process that starts it free.
//
// The kernel reports one number, its ABI, for what it can restrict:
//
//	ABI  Linux  Adds
//	1    5.13   Reads and writes; every rename or link across folders is refused
//	2    5.19   Renames and links across folders can be allowed
//	3    6.2    Truncation, which until then is always allowed
//	6    6.12   Signals
//
// The other versions add rights over the network, device ioctls and sockets,
// which this package leaves alone.
package landlock

// The first ABI that has each ability.
const (
	ABIRefer    = 2
	ABITruncate = 3
	ABISignals  = 6
)

// Access is a set of rights over files. The bits are the kernel's
// LANDLOCK_ACCESS_FS_*.
type Access uint64

// The rights. One that is granted on a folder holds for everything below it.
const (
	WriteFile Access = 1 << (iota + 1)
	ReadFile         // running a program needs it too
	ReadDir
	RemoveDir
	RemoveFile
	MakeChar
	MakeDir
	MakeRegular
	MakeSocket
	MakeFIFO
	MakeBlock
	MakeSymlink
	Refer // rename or link across folders
	Truncate
)

// A Ruleset is what a process may do.
type Ruleset struct {
	// Signals keeps the process from signalling any but itself and its descendants.
	Signals bool
	// Denied are the rights that are refused, except where a grant gives them.
	Denied Access
	Grants []Grant
}

// A Grant gives rights on a file or a folder. Links in Path are followed once,
// when the rules are put in force: a grant holds for the inode.
type Grant struct {
	Path   []byte // bytes, so that JSON keeps a name that is not UTF-8
	Access Access
	// Optional skips a Path that cannot be opened.
	Optional bool
}
