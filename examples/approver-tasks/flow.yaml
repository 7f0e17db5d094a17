# Each approver gets a task in a tracker, which calls the task's webhook as its
# state changes. The run goes on when all are done. Secret: TASKS_URL.
name: approver-tasks
description: Create a task for each approver, then wait for all of them.

steps:
  - id: signOff
    wait:
      callbacks: "{{ $json.approvers }}"
      completeWhen: {body.state: [done]} # other changes to a task are ignored
      rejectWhen: {body.state: [declined]}
      timeout: 7d
      ask: # the wait exists by now, so a task that is done at once still counts
        - id: tasks
          each:
            in: "{{ trigger.payload.approvers }}"
            concurrency: 5
            steps:
              - id: createTask
                http:
                  url: "{{ secret('TASKS_URL') }}"
                  body:
                    assignee: "{{ $item }}"
                    title: "Sign off {{ trigger.payload.release }}"
                    webhook: "{{ callbackUrl($item) }}"

  - id: notes
    set: "{{ trigger.payload.approvers.map(name => ({name, note: signOff.calls[name].body.note ?? null})) }}"
