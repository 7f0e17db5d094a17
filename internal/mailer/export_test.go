package mailer

import "github.com/wneessen/go-mail"

// Override sets options of the mail library, over the Mailer's own.
func (m *Mailer) Override(options ...mail.Option) { m.options = append(m.options, options...) }
