package catalog

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Source is where a model's description is.
type Source struct {
	// Config is the path of its config.json, or "" for a built-in model.
	Config string
	// Name is what rows call it, and Repository what a server loads it by.
	Name, Repository string
}

// Locate finds what a user means by a model: a built-in's name or id, a config.json or its folder, or an id in the
// local HuggingFace cache. path is the value as a path from the working directory.
func Locate(value, path string) (Source, error) {
	if source, found := BuiltInSource(value); found {
		return source, nil
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		config := filepath.Join(path, "config.json")
		return Source{config, NameOfConfig(config), value}, nil
	case err == nil && filepath.Base(path) == "config.json":
		return Source{path, NameOfConfig(path), filepath.ToSlash(filepath.Dir(value))}, nil
	case isRepositoryID(value) && err != nil:
		config, found := cachedConfig(value)
		if !found {
			return Source{}, fmt.Errorf("the model %q is not built in, a folder, or in the HuggingFace cache; get its config with `hf download %[1]s --include '*config.json'`", value)
		}
		return Source{config, value, value}, nil
	case err == nil, strings.Contains(value, "/"), filepath.Ext(value) == ".json":
		return Source{path, NameOfConfig(path), NameOfConfig(path)}, nil
	}
	_, unknown := FindModel(value)
	return Source{}, unknown
}

// BuiltInSource finds a built-in model by its name, or by an id with its publisher.
func BuiltInSource(value string) (source Source, found bool) {
	model, unknown := FindModel(value)
	publisher, _, nested := strings.Cut(strings.ToLower(value), "/")
	if unknown != nil || nested && !strings.HasPrefix(strings.ToLower(model.Repository), publisher+"/") {
		return Source{}, false
	}
	source = Source{Name: model.Name, Repository: model.Repository}
	if isRepositoryID(value) && !strings.EqualFold(value, model.Repository) {
		source.Repository = value // A base model has the shape of its instruction-tuned one, but other weights.
	}
	return source, true
}

// Load reads the model.
func (s Source) Load() (*Model, error) {
	read, err := FindModel(s.Name)
	if s.Config != "" {
		read, err = ReadModel(s.Config)
	}
	if err != nil {
		return nil, err
	}
	m := *read
	m.Name, m.Repository = s.Name, s.Repository
	return &m, nil
}

// isRepositoryID reports whether a name has the form of a HuggingFace id: publisher/model.
func isRepositoryID(name string) bool {
	publisher, model, _ := strings.Cut(name, "/")
	valid := func(part string) bool {
		const allowed = "abcdefghijklmnopqrstuvwxyz0123456789-_."
		return part != "" && part[0] != '.' && part[0] != '-' && strings.Trim(strings.ToLower(part), allowed) == ""
	}
	return valid(publisher) && valid(model) && !strings.HasSuffix(model, ".json")
}

// cachedConfig returns the path of a repository's config.json in the local HuggingFace cache.
func cachedConfig(id string) (path string, found bool) {
	if !isRepositoryID(id) {
		return "", false
	}
	home, _ := os.UserHomeDir() // Without one, only the variables can name the cache.
	caches := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	root := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(caches, "huggingface"))
	hub := cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(root, "hub"))
	repository := filepath.Join(hub, "models--"+strings.ReplaceAll(id, "/", "--"))
	revision := "*" // A download of one commit leaves no ref.
	if main, err := os.ReadFile(filepath.Join(repository, "refs", "main")); err == nil {
		revision = strings.TrimSpace(string(main))
	}
	configs, _ := fs.Glob(os.DirFS(repository), "snapshots/"+revision+"/config.json") // A bad pattern finds nothing.
	if len(configs) != 1 {
		return "", false
	}
	return filepath.Join(repository, configs[0]), true
}
