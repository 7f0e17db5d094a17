package body

const (
	// MaxJSONBytes fits any body in base64, and any text whose escapes are of two
	// characters. Text of many control characters would take six times its size.
	MaxJSONBytes = 2*MaxBytes + 2
	// maxFields bounds a form, each of whose fields costs far more than its bytes.
	maxFields = 100_000
	// copies is how often a decoded body is in memory on its way to the store.
	copies = 3
	// maxGrowth is the most that one byte becomes: \u0000.
	maxGrowth = 6
)

// quotedSize is the length of UTF-8 text as a JSON string.
func quotedSize(text []byte) int {
	size := len(text) + len(`""`)
	for _, b := range text {
		switch {
		case b == '"', b == '\\', b == '\b', b == '\f', b == '\n', b == '\r', b == '\t':
			size++
		case b < ' ':
			size += maxGrowth - 1
		}
	}
	return size
}

// decodedSize estimates what raw may take as JSON, whatever its label.
func decodedSize(raw []byte) int {
	size := quotedSize(raw) + len(raw)/3 // base64
	for _, b := range raw {
		if b == '&' || b == '%' || b >= 0x80 { // a field, an escape, or another charset
			size += 3
		}
	}
	return min(size, maxGrowth*len(raw), MaxJSONBytes)
}
