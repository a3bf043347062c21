package workspace

import (
	"io/fs"
	"os"
)

const noWait = 0 // a Root refuses the names of devices, and pipes are not in directories

func keepOwner(*os.File, fs.FileInfo) {}
