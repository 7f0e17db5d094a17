# Two of three approve, a manager decides if they stay silent, and the payment
# goes out on the due date. Secrets: CHAT_URL, BANK_URL and BANK_TOKEN.
name: pay-invoice
description: Approve an invoice, hold it until it is due, then pay it.
idempotencyKey: "{{ trigger.payload.number }}" # the same invoice again starts nothing
labels:
  supplier: "{{ trigger.payload.supplier }}"

steps:
  - id: approve
    wait:
      callbacks: "{{ $json.approvers }}"
      quorum: 2
      timeout: 3d
      approval: &question
        title: "Pay invoice {{ $json.number }}?"
        text: "{{ $json.total }} {{ $json.currency }} to {{ $json.supplier }}, due {{ $json.dueDate }}."
      notify:
        url: "{{ secret('CHAT_URL') }}"
        body:
          to: "{{ $party }}"
          text: "Please decide on invoice {{ $json.number }}: {{ $callbackUrl }}"
    on:
      rejected: end
      timeout:
        steps:
          - id: escalate
            wait:
              callbacks: ["{{ $json.manager }}"]
              timeout: 2d
              approval: *question
              notify:
                url: "{{ secret('CHAT_URL') }}"
                body:
                  to: "{{ $party }}"
                  text: "No answer from {{ approve.pending.join(', ') }}. Please decide: {{ $callbackUrl }}"
            on:
              rejected: end
              timeout: end
        after: continue # reached only on the manager's yes

  - id: hold
    wait:
      until: "{{ $json.dueDate }}"

  - id: pay
    http:
      url: "{{ secret('BANK_URL') }}"
      headers:
        authorization: "Bearer {{ secret('BANK_TOKEN') }}"
      body:
        reference: "{{ $json.number }}"
        total: "{{ $json.total }}"
        currency: "{{ $json.currency }}"
