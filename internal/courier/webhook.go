package courier

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tarry/tarry/internal/engine"
	"github.com/tarry/tarry/internal/guard"
	"github.com/tarry/tarry/internal/jsonio"
	"github.com/tarry/tarry/internal/store"
	"github.com/tarry/tarry/internal/wait"
)

const (
	maxResultBytes = 8 << 20
	maxReplyBytes  = 16 << 10
	messagePrefix  = "msg_"
)

// The transport follows no redirect and uses no proxy, so the guard sees every address.
func newTransport(g *guard.Guard) *http.Transport {
	return &http.Transport{
		DialContext: g.Dial, ForceAttemptHTTP2: true, TLSHandshakeTimeout: attemptTimeout,
		MaxIdleConns: 1024, MaxIdleConnsPerHost: connectionsPerLane, IdleConnTimeout: 30 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		// A request that times out leaves its HTTP/2 connection in use, so only a ping finds one that has died.
		HTTP2: &http.HTTP2Config{SendPingTimeout: attemptTimeout, PingTimeout: attemptTimeout},
	}
}

// SigningSecret signs the deliveries whose target has no secret of its own.
func (c *Courier) SigningSecret() string {
	return wait.SecretPrefix + base64.StdEncoding.EncodeToString(c.Store.SigningKey)
}

func (c *Courier) sendWebhook(ctx context.Context, delivery *store.Delivery, result *engine.Result) (tried outcome, err error) {
	target, err := result.Target(ctx, delivery.Channel)
	if err != nil {
		return tried, err
	}
	var body []byte
	id, judge := delivery.ID.Text(messagePrefix), judgeNotify
	tried = outcome{to: target.Origin(), retryFor: cmp.Or(target.RetryFor, noticeRetryFor)}
	if delivery.Channel == wait.ByNotify {
		tried.to = result.Spec.Notify.Origin
		if target, err = c.fillNotify(target, &result.Summary, delivery.Message); err != nil {
			tried.failure = err.Error() // another node may have the secret, or this one after a restart
			return tried, nil
		}
		body = wait.Notice(&result.State, result.Spec, target, delivery.Message, c.Links)
	} else {
		// A redelivery keeps the id too, so a receiver that remembers ids acts once.
		id, judge = result.ID.Text(messagePrefix)+result.ResumeDigest, judgeResume
		tried.retryFor = cmp.Or(target.RetryFor, resumeRetryFor)
		if body, err = resultBody(ctx, result, target); err != nil {
			return tried, err
		}
	}

	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	request, err := c.signedRequest(ctx, target, id, body)
	if err != nil {
		return tried, &store.DamagedError{ID: result.ID, Cause: errors.New("its delivery target is not valid")}
	}
	if delivery.Channel == wait.ByResume && strings.Contains(request.URL.Path, n8nPath) {
		judge = judgeN8N
	}
	if answer, err := c.exchange(request); answer == nil {
		tried.failure = describe(err)
	} else {
		tried.verdict = judge(answer, time.Now())
	}
	return tried, nil
}

var errTooLarge = errors.New("the result is too large to deliver whole")

type resultBuffer []byte

func (b *resultBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > maxResultBytes {
		return 0, errTooLarge
	}
	*b = append(*b, p...)
	return len(p), nil
}

func resultBody(ctx context.Context, result *engine.Result, target *wait.Target) ([]byte, error) {
	if target.Body != nil {
		return wait.CustomResult(&result.State, target), nil
	}
	head := result.Wire(wait.MaxParties)
	var whole resultBuffer
	err := result.WriteJSON(ctx, &whole, &head)
	if errors.Is(err, errTooLarge) {
		head.Truncated = true
		return jsonio.Marshal(&head), nil
	}
	return whole, err
}

func (c *Courier) signedRequest(ctx context.Context, target *wait.Target, id string, body []byte) (*http.Request, error) {
	method, query := cmp.Or(target.Method, http.MethodPost), ""
	if method == http.MethodGet {
		body, query = nil, asQuery(body)
	}
	request, err := c.newRequest(ctx, method, target.URL, target.Headers, body)
	if err != nil {
		return nil, err
	}
	if query != "" {
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+query, "&")
	}
	signer, err := standardwebhooks.NewWebhook(cmp.Or(target.Secret, c.SigningSecret()))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, err
}

// asQuery writes an object's fields as parameters, as JSON where they are not strings.
func asQuery(object []byte) string {
	var pairs []string
	for name, value := range jsonio.Members(object) {
		text, isText := jsonio.String(value)
		if !isText {
			text = string(value)
		}
		pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(text))
	}
	return strings.Join(pairs, "&")
}

func (c *Courier) newRequest(ctx context.Context, method, rawURL string, headers map[string]string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, rawURL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "Tarry/"+c.Version)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if login := request.URL.User; login != nil {
		password, _ := login.Password()
		request.SetBasicAuth(login.Username(), password)
	}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

// exchange returns a reply as soon as there is a status, even if its body breaks off.
func (c *Courier) exchange(request *http.Request) (*reply, error) {
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer := &reply{status: response.StatusCode, header: response.Header}
	if response.ContentLength != 0 {
		answer.body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	}
	return answer, err
}
