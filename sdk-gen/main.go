// Writes the TypeScript, Python and Go SDKs with Pulumi's own generators.
// Usage: sdk-gen SCHEMA VERSION OUTPUT_FOLDER
package main

import (
	"encoding/json"
	"log"
	"os"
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

// A generator changes the package that it is given, so each gets its own.
func load(path, version string) *schema.Package {
	var spec schema.PackageSpec
	must(0, json.Unmarshal(must(os.ReadFile(path)), &spec))
	spec.Version = version
	// With respectSchemaVersion, a program asks for the plugin that its SDK was made from.
	spec.Language = map[string]schema.RawMessage{
		"go":     []byte(`{"respectSchemaVersion": true, "importBasePath": "safenodepool/sdk/safenodepool"}`),
		"nodejs": []byte(`{"respectSchemaVersion": true}`),
		"python": []byte(`{"respectSchemaVersion": true, "pyproject": {"enabled": true}}`),
	}
	return must(schema.ImportSpec(spec, nil, schema.NewNullLoader(), schema.ValidationOptions{}))
}

func write(folder string, files map[string][]byte) {
	for name, content := range files {
		path := filepath.Join(folder, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o755))
		must(0, os.WriteFile(path, content, 0o644))
	}
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: sdk-gen SCHEMA VERSION OUTPUT_FOLDER")
	}
	path, version, out := os.Args[1], os.Args[2], os.Args[3]
	write(filepath.Join(out, "nodejs"), must(nodejs.GeneratePackage(tool, load(path, version), nil, nil, false, nil)))
	write(filepath.Join(out, "python"), must(python.GeneratePackage(tool, load(path, version), nil, nil)))
	write(filepath.Join(out, "go"), must(golang.GeneratePackage(tool, load(path, version), nil)))
}
