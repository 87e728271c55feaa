package source

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// KeyFolder is a folder named key=value, as it is written.
type KeyFolder struct {
	Key, Value string
	// Above says that it is not below the folder or the pattern that was asked for.
	Above bool
}

func keyFolder(name string) (KeyFolder, bool) {
	key, value, found := strings.Cut(name, "=")
	return KeyFolder{Key: key, Value: value}, found && key != ""
}

// findKeys fills in the Keys of each input. The shell may have expanded a pattern, so folders above the one
// that was asked for count too. Those of the working directory never do, and in an absolute path or a URL,
// one that plain folders part from the rest counts only if the inputs differ in its value.
func findKeys(inputs []Input) {
	cwd, _ := os.Getwd() // without it, no folder is known to be part of it
	near, far := make([][]string, len(inputs)), make([][]string, len(inputs))
	values, varies := map[string]string{}, map[string]bool{}
	for i, in := range inputs {
		far[i], near[i] = in.foldersAbove(filepath.ToSlash(cwd))
		for _, name := range far[i] {
			if folder, ok := keyFolder(name); ok {
				value, seen := values[folder.Key]
				values[folder.Key] = folder.Value
				varies[folder.Key] = varies[folder.Key] || seen && value != folder.Value
			}
		}
	}
	for i := range inputs {
		in := &inputs[i]
		for at, name := range slices.Concat(far[i], near[i], in.Folders) {
			if folder, ok := keyFolder(name); ok && (at >= len(far[i]) || varies[folder.Key]) {
				folder.Above = at < len(far[i])+len(near[i])
				in.Keys = append(in.Keys, folder)
			}
		}
	}
}

// foldersAbove returns the folders on the path of a file that come before its Folders.
func (in Input) foldersAbove(cwd string) (far, near []string) {
	dir := path.Dir(in.listed.key)
	if in.IsStream() || !strings.Contains(dir, "=") {
		return nil, nil
	}
	folders := strings.Split(dir, "/")
	folders = folders[:max(len(folders)-len(in.Folders), 0)]
	if !in.Remote() {
		if !filepath.IsAbs(dir) {
			return nil, folders
		}
		working := strings.Split(cwd, "/")
		shared := 0
		for shared < min(len(working), len(folders)) && working[shared] == folders[shared] {
			shared++
		}
		if shared == len(working) {
			return nil, folders[shared:]
		}
		folders = folders[shared:]
	}
	start := len(folders)
	for start > 0 && strings.Contains(folders[start-1], "=") {
		start--
	}
	return folders[:start], folders[start:]
}
