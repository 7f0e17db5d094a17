# A model drafts the reply to a ticket, a person edits and approves it, and only
# then is it sent. Secrets: MODEL_URL (a chat completions endpoint), MODEL_KEY,
# CHAT_URL and HELPDESK_URL.
name: draft-review
description: Have a person review a model's reply before it is sent.
idempotencyKey: "ticket-{{ trigger.payload.ticket }}"

steps:
  - id: draft
    http:
      url: "{{ secret('MODEL_URL') }}"
      idempotent: true # a second draft does no harm, so any failure may be retried
      headers:
        authorization: "Bearer {{ secret('MODEL_KEY') }}"
      body:
        model: "{{ $json.model }}"
        messages:
          - {role: system, content: "Draft a short, friendly reply to this customer."}
          - {role: user, content: "{{ $json.question }}"}

  - id: review
    wait:
      callbacks: ["{{ trigger.payload.reviewer }}"]
      timeout: 1d
      approval:
        title: "Send this reply to ticket {{ trigger.payload.ticket }}?"
        text: "{{ trigger.payload.question }}"
        fields:
          - name: reply
            type: textarea
            required: true
            default: "{{ draft.payload.choices[0].message.content }}"
      notify:
        url: "{{ secret('CHAT_URL') }}"
        body: {to: "{{ $party }}", text: "A draft needs your review: {{ $callbackUrl }}"}
    on:
      rejected: end

  - id: send
    http:
      url: "{{ secret('HELPDESK_URL') }}"
      body:
        ticket: "{{ trigger.payload.ticket }}"
        reply: "{{ review.request.body.reply }}"
