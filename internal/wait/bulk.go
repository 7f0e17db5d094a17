package wait

import (
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/problem"
)

// maxTokens is past what any valid approval, labels or headers have.
const maxTokens = 2 * maxFields * maxOptions

// checkBulk refuses lists and maps of absurd length before they are decoded,
// which would take up to a hundred times their size in memory.
func checkBulk(request []byte) error {
	if len(request) <= maxTokens {
		return nil
	}
	for name, value := range jsonio.Members(request) {
		switch name {
		case "notify", "resume":
			name, value = name+".headers", jsonio.Child(value, "headers")
		case "approval", "labels":
		default:
			continue
		}
		if jsonio.HasMoreTokens(value, maxTokens) {
			return problem.Invalid(name, "has far more entries than are allowed")
		}
	}
	return nil
}
