package console

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
)

//go:embed assets templates
var files embed.FS

// pages holds each template of templates/pages inside the layout.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"asset": assetAddress, "icon": icon, "count": count, "plural": plural, "lookOf": lookOf, "splitAfter": strings.SplitAfter,
	}).ParseFS(files, "templates/*.html"))
	all := map[string]*template.Template{}
	for _, name := range embedded("templates/pages/*.html") {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

type asset struct {
	contentType, version string
	content              []byte
}

var assets = sync.OnceValue(func() map[string]asset {
	return map[string]asset{
		"console.css": bundle("text/css; charset=utf-8", "assets/*.css"),
		"live.js":     bundle(javaScript, "assets/live.js"),
		"controls.js": bundle(javaScript, "assets/controls.js"),
		"editor.js":   bundle(javaScript, "assets/editor.js"),
		"icon.svg":    bundle("image/svg+xml", "assets/icon.svg"),
	}
})

const javaScript = "text/javascript; charset=utf-8"

func embedded(pattern string) []string {
	names, _ := fs.Glob(files, pattern) // it fails only on a malformed pattern
	return names
}

func bundle(contentType, pattern string) asset {
	a := asset{contentType: contentType}
	for _, name := range embedded(pattern) {
		content, _ := files.ReadFile(name)
		a.content = append(a.content, content...)
	}
	sum := sha256.Sum256(a.content)
	a.version = hex.EncodeToString(sum[:6])
	return a
}

func assetAddress(name string) string { return "assets/" + name + "?v=" + assets()[name].version }

// serveAsset needs no sign-in, because the sign-in page uses them.
func serveAsset(w http.ResponseWriter, r *http.Request) {
	a, ok := assets()[r.PathValue("name")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	setHeaders(w.Header())
	w.Header().Set("Content-Type", a.contentType)
	if r.URL.Query().Get("v") == a.version { // during an upgrade, another node may have made the page
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	_, _ = w.Write(a.content)
}
