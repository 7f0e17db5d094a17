# A job may call back before it has even answered the request that started it.
# The wait is stored before its ask steps run, so that callback is never lost.
# Secret: RENDER_URL.
name: render-job
description: Submit a job, and wait for its callback.

steps:
  - id: render
    wait:
      completeWhen: {body.status: [succeeded]} # reports of progress are ignored
      rejectWhen: {body.status: [failed]}
      timeout: 1h
      ask:
        - id: submit
          http:
            url: "{{ secret('RENDER_URL') }}"
            body:
              scene: "{{ $json.scene }}"
              webhook: "{{ $callbackUrl }}"

  - id: result
    set:
      scene: "{{ $json.scene }}"
      video: "{{ render.request.body.videoUrl }}"
