package courier

import (
	"context"
	"errors"

	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/mailer"
	"github.com/tarry/tarry/internal/store"
)

func (c *Courier) sendMail(ctx context.Context, delivery *store.Delivery, result *engine.Result) outcome {
	tried := outcome{retryFor: noticeRetryFor}
	if c.Mailer == nil {
		tried.failure = "this server was started without --smtp"
		return tried
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err := c.Mailer.Send(ctx, &mailer.Letter{
		ID: delivery.ID.Text(messagePrefix), To: result.Spec.Emails[delivery.Place], Party: result.Spec.Parties[delivery.Place],
		Link: c.Links.Callback(result.ID, delivery.Place), Approval: result.Spec.Approval,
		Deadline: result.Spec.LocalTime(result.DueAt), Reminder: delivery.Round > 0,
	})
	if refusal, ok := errors.AsType[*mailer.Refusal](err); ok {
		tried.failure, tried.final = refusal.Error(), refusal.Final
	} else if err != nil {
		tried.failure = "the mail server was not reached: " + describe(err)
	}
	return tried
}
