// Writes the TypeScript, Python and Go SDKs with Pulumi's own generators.
// Usage: sdk-gen SCHEMA VERSION OUTPUT_FOLDER
package main

import (
	"encoding/json"
	"log"
	"os"
	"path"
	"path/filepath"

	golang "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const tool = "safenodepool's sdk-gen"

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// The settings of one language's generator.
type settings map[string]any

// Ours, with what the schema sets on top.
func settingsOf(spec schema.PackageSpec, language string) settings {
	all := map[string]settings{
		"go":     {"importBasePath": "safenodepool/sdk/safenodepool"},
		"nodejs": {},
		"python": {"pyproject": settings{"enabled": true}},
	}[language]
	// So that a program asks for the plugin that its SDK was made from.
	all["respectSchemaVersion"] = true
	if given, ok := spec.Language[language]; ok {
		must(0, json.Unmarshal(given, &all))
	}
	return all
}

// A generator changes the package that it is given, so each gets its own.
func load(spec schema.PackageSpec, language string) *schema.Package {
	spec.Language = map[string]schema.RawMessage{language: must(json.Marshal(settingsOf(spec, language)))}
	return must(schema.ImportSpec(spec, nil, schema.NewNullLoader(), schema.ValidationOptions{}))
}

func write(folder string, files map[string][]byte) {
	for name, content := range files {
		file := filepath.Join(folder, name)
		must(0, os.MkdirAll(filepath.Dir(file), 0o755))
		must(0, os.WriteFile(file, content, 0o644))
	}
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: sdk-gen SCHEMA VERSION OUTPUT_FOLDER")
	}
	var spec schema.PackageSpec
	must(0, json.Unmarshal(must(os.ReadFile(os.Args[1])), &spec))
	spec.Version = os.Args[2]
	out := os.Args[3]
	write(filepath.Join(out, "nodejs"), must(nodejs.GeneratePackage(tool, load(spec, "nodejs"), nil, nil, false, nil)))
	write(filepath.Join(out, "python"), must(python.GeneratePackage(tool, load(spec, "python"), nil, nil)))
	goFiles := must(golang.GeneratePackage(tool, load(spec, "go"), nil))
	goFiles["go.mod"] = []byte("module " + path.Dir(settingsOf(spec, "go")["importBasePath"].(string)) + "\n\ngo 1.25\n")
	write(filepath.Join(out, "go"), goFiles)
}
