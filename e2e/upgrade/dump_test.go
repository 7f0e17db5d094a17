package upgrade

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tarry/tarry/internal/store"
)

func open(t *testing.T, dataDir, postgresURL string) *sql.DB {
	driver, source := "pgx", postgresURL
	if postgresURL == "" {
		driver, source = "sqlite", filepath.Join(dataDir, store.FileName)
	}
	db, err := sql.Open(driver, source)
	must(t, err)
	return db
}

func restore(t *testing.T, dataDir, postgresURL, dump string) {
	db := open(t, dataDir, postgresURL)
	defer db.Close()
	_, err := db.Exec("BEGIN;\n" + dump + "COMMIT;")
	must(t, err)
}

// dump writes a stopped server's schema and rows as SQL, with their JSON readable.
func dump(t *testing.T, dataDir, postgresURL string) string {
	if postgresURL != "" {
		return dumpPostgres(t, postgresURL)
	}
	db := open(t, dataDir, "")
	defer db.Close()
	var out strings.Builder
	for _, object := range queryAll(t, db, `SELECT type, name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%' ORDER BY rowid`) {
		if fmt.Fprintf(&out, "%s;\n", object[2]); object[0] != "table" {
			continue
		}
		for _, row := range queryAll(t, db, fmt.Sprintf(`SELECT * FROM %q`, object[1])) {
			literals := make([]string, len(row))
			for i, value := range row {
				literals[i] = sqliteLiteral(value)
			}
			fmt.Fprintf(&out, "INSERT INTO %s VALUES (%s);\n", object[1], strings.Join(literals, ", "))
		}
	}
	return out.String()
}

func queryAll(t *testing.T, db *sql.DB, query string) (all [][]any) {
	rows, err := db.Query(query)
	must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(t, err)
	for rows.Next() {
		row, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		must(t, rows.Scan(into...))
		all = append(all, row)
	}
	must(t, rows.Err())
	return all
}

func sqliteLiteral(value any) string {
	switch value := value.(type) {
	case nil:
		return "NULL"
	case int64:
		return fmt.Sprint(value)
	case []byte:
		if !utf8.Valid(value) || strings.ContainsFunc(string(value), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || len(value) < 2 {
			return fmt.Sprintf("X'%x'", value)
		}
		return "CAST(" + sqliteLiteral(string(value)) + " AS BLOB)"
	case time.Time:
		return sqliteLiteral(value.Format(time.DateTime))
	}
	return "'" + strings.ReplaceAll(fmt.Sprint(value), "'", "''") + "'"
}

// dumpNoise is what pg_dump adds for psql and for its own version of PostgreSQL.
var dumpNoise = regexp.MustCompile(`(?m)^(--.*|\\\w*restrict .*|SET .*|SELECT pg_catalog\.set_config.*|)\n`)

func dumpPostgres(t *testing.T, postgresURL string) string {
	command := exec.Command("pg_dump", "--inserts", "--no-owner", "--no-privileges", postgresURL)
	command.Env, command.Stderr = append(os.Environ(), "PGOPTIONS=-c bytea_output=escape"), os.Stderr
	out, err := command.Output()
	must(t, err)
	return dumpNoise.ReplaceAllString(string(out), "")
}
