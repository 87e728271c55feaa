package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"
)

// IsStream reports whether the input is standard input or a pipe, which has no address to know it by.
func (in Input) IsStream() bool { return in.stream != nil || in.Piped() }

// Addresses returns for each file a name that is the same however it was reached: its absolute path with
// links resolved, or its URL without options. A stream has only its Name.
func Addresses(inputs []Input) ([]string, error) {
	addresses := make([]string, len(inputs))
	folders := map[string]string{} // resolving each once saves most of the system calls
	for i, in := range inputs {
		address := in.Name
		if !in.IsStream() && !in.Remote() {
			var err error
			if address, err = in.realPath(folders); err != nil {
				return nil, err
			}
		}
		if addresses[i] = address; !utf8.ValidString(address) { // JSON would change it
			addresses[i] = strconv.Quote(address)
		}
	}
	return addresses, nil
}

// Version is text that changes when the file does: its size, and its ETag, generation or modification time.
func (in Input) Version() string {
	if in.listed.file == nil {
		return fmt.Sprint(in.Size, " ", in.listed.tag)
	}
	return strconv.FormatInt(in.Size, 10) + " " + strconv.FormatInt(in.listed.file.ModTime().UnixNano(), 10)
}

// Checksum reads the file, as it was listed, for the CRC-32C of its bytes.
func (in Input) Checksum(ctx context.Context) (uint32, error) {
	file, err := in.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	rest, buffer := file.Stream(WholeFile), make([]byte, min(file.Size+1, 256<<10))
	for {
		n, err := rest.Read(buffer)
		sum.Write(buffer[:n])
		if errors.Is(err, io.EOF) {
			return sum.Sum32(), nil
		}
		if err := cmp.Or(file.Fault(err), context.Cause(ctx)); err != nil {
			return 0, err
		}
	}
}

// realPath resolves the links in a file's path. folders remembers the real paths of folders, each with a separator at its end.
func (in Input) realPath(folders map[string]string) (string, error) {
	if !in.listed.isNoLink {
		if info, err := os.Lstat(in.Name); err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return resolve(in.Name)
		}
	}
	dir, base := filepath.Split(in.Name)
	if _, known := folders[dir]; !known {
		resolved, err := resolve(cmp.Or(dir, "."))
		if err != nil {
			return "", err
		}
		folders[dir] = strings.TrimSuffix(resolved, string(filepath.Separator)) + string(filepath.Separator)
	}
	return folders[dir] + base, nil
}

func resolve(name string) (string, error) {
	if !filepath.IsAbs(name) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		name = cwd + string(filepath.Separator) + name // Join would cancel a .. against a link
	}
	return filepath.EvalSymlinks(name)
}
