openapi: 3.1.0
info:
  title: Pawl
  version: '1'
  description: |
    Times are milliseconds since 1970, UTC, and costs are micro-dollars. The id of a run or request may be
    shortened to a unique prefix. An unknown parameter, or an unknown member of a body, is refused.
    Every operation needs a token. A read-only token may only GET, and a start-only token may only POST to
    /api/agents/{name}/runs and /api/workflows/{name}/runs.
    The console's files, at / and below /console/, hold no data and need none. The sign-in link is
    /#token=TOKEN: the page keeps the token and sends it as a header, also for streams. There are no cookies.
security: [{token: []}]

paths:
  /health:
    get:
      summary: Whether the store can be read
      responses:
        '200': {description: It can, content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}}}
        default: &error {$ref: '#/components/responses/Error'}
  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        '200': {description: The text format, content: {text/plain: {schema: {type: string}}}}
        default: *error
  /api/openapi.json:
    get:
      summary: This description
      responses:
        '200': {description: OpenAPI 3.1, content: {application/json: {schema: {type: object}}}}
        default: *error
  /api/me:
    get:
      summary: Whose token this is, and whether it may write
      responses:
        '200': {description: The holder, content: {application/json: {schema: {$ref: '#/components/schemas/Me'}}}}
        default: *error
  /api/catalog:
    get:
      summary: The agents and workflows that can be started
      responses:
        '200': {description: Both lists, content: {application/json: {schema: {$ref: '#/components/schemas/Catalog'}}}}
        default: *error

  /api/agents/{name}/turns:
    post:
      summary: Start a turn of an agent
      parameters: [&name {name: name, in: path, required: true, schema: {type: string}}, &key {$ref: '#/components/parameters/Key'}, &new_id {$ref: '#/components/parameters/NewId'}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                message: {description: 'Text, or any value, which the agent gets as JSON'}
                session: {type: string, description: The conversation to continue or begin}
                opener: {type: string, description: In place of a message}
                profile: {type: string}
      responses: &started
        '201': {description: The run is on disk, content: &report {application/json: {schema: {$ref: '#/components/schemas/Report'}}}}
        '200': {description: This key or id had started it already, content: *report}
        default: *error
  /api/agents/{name}/runs:
    post:
      summary: Start a turn of an agent from a webhook
      parameters: &of_webhook [*name, *key, {$ref: '#/components/parameters/KeyFrom'}, *new_id]
      requestBody: {description: The message itself. An empty body is no message., content: {application/json: {schema: {}}}}
      responses: *started
  /api/workflows/{name}/runs:
    post:
      summary: Start a run of a workflow
      parameters: *of_webhook
      requestBody: {description: The input itself. An empty body is null., content: {application/json: {schema: {}}}}
      responses: *started

  /api/runs:
    get:
      summary: List runs, newest first
      description: A search of a large store stops after a quarter of a second, so a page may be short or empty and still have a `next`.
      parameters:
        - {name: status, in: query, description: 'One or more, with commas between', schema: {type: string}}
        - {name: workflow, in: query, description: Turns have the workflow pawl.agent, schema: {type: string}}
        - {name: name, in: query, description: The agent's or workflow's, schema: {type: string}}
        - {name: parent, in: query, description: Only the children of the run with this whole id, schema: {type: string}}
        - {name: q, in: query, description: 'Text within the id or name, in either case', schema: {type: string}}
        - {name: before, in: query, description: The `next` of the page before, schema: {type: string}}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        '200':
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [runs, next]
                properties: {runs: {type: array, items: {$ref: '#/components/schemas/Run'}}, next: {type: [string, 'null']}}
        default: *error
  /api/runs/{id}:
    get:
      summary: Show a run
      parameters: &of_id [&id {name: id, in: path, required: true, schema: {type: string}}]
      responses: &reported
        '200': {description: The run as it stands, content: *report}
        default: *error
  /api/runs/{id}/history:
    get:
      summary: A run's calls, parents before their children
      parameters:
        - *id
        - &offset {name: offset, in: query, description: How many to skip, schema: {type: integer, minimum: 0, default: 0}}
        - *limit
      responses:
        '200':
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [calls, total]
                properties: {calls: {type: array, items: {$ref: '#/components/schemas/Call'}}, total: {type: integer}}
        default: *error
  /api/runs/{id}/history/{position}:
    get:
      summary: One call, with nothing clipped
      parameters: [*id, {name: position, in: path, required: true, schema: {type: integer}}]
      responses:
        '200': {description: The call, content: {application/json: {schema: {$ref: '#/components/schemas/Call'}}}}
        default: *error
  /api/runs/{id}/events:
    get:
      summary: Follow a run until it ends
      description: |
        Server-sent events. The data of each is a JSON object. These are read from the journal, arrive once
        and in order across any number of resumes, and have their name as `event`, a `sequence` and a `time`:

        - `run.started` {}
        - `call.started` {position, parent (0 for the workflow), kind, name}
        - `call.ended` {position, state: done | failed | cancelled, cost, tokens}
        - `call.attempt` {position, attempt, state}
        - `call.child` {position, run}
        - `request.made` {position, request}
        - `request.decided` {position, request, state, by?}
        - `run.signalled` {name}
        - `run.rewound` {}: calls were dropped or reopened, so read the history again
        - `run.ended` {status, output, error, cost, tokens, input_tokens, output_tokens}

        Inputs and results of calls are in the history. These events are not journaled:

        - `delta` {text, attempt?}: more of a model's reply
        - `reset` {reason}: start the text afresh. With `void` it was taken back; with `next` it was a whole
          remark, and another reply follows. When a turn ends with text, the deltas since the last reset are that text.
        - `progress` {name, text}: what a tool says while it works
        - `status` {status, driven, cancelling, waiting}: once the stream has caught up, and at each change
        - `failure` {code, message}: the stream is cut short, as when the server stops; resume it
      parameters:
        - *id
        - {name: Last-Event-ID, in: header, description: The last `id` that was received, schema: {type: string}}
        - {name: after, in: query, description: 'The same, or the `sequence` of a report. The header comes first.', schema: {type: string}}
      responses:
        '200': {description: The stream, content: &stream {text/event-stream: {schema: {type: string}}}}
        '204': {description: 'The run has ended, and there is nothing after that id'}
        default: *error
  /api/runs/{id}/audit:
    get:
      summary: A run's audit, oldest row first
      parameters: *of_id
      responses:
        '200':
          description: All rows
          content:
            application/json:
              schema: {type: object, required: [rows], properties: {rows: {type: array, items: {$ref: '#/components/schemas/AuditRow'}}}}
        default: *error
  /api/runs/{id}/trace:
    get:
      summary: The stages of a turn, each with its audit rows
      parameters: *of_id
      responses:
        '200': {description: The trace, content: {application/json: {schema: {$ref: '#/components/schemas/Trace'}}}}
        default: *error
  /api/runs/{id}/cancel:
    post:
      summary: Cancel a run and its children, for good
      parameters: *of_id
      requestBody: &reason {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {reason: {type: string}}}}}}
      responses: *reported
  /api/runs/{id}/signals/{name}:
    post:
      summary: Send a signal, which the run keeps until it reads it
      parameters: [*id, *name]
      requestBody: {description: The value itself. An empty body is null., content: {application/json: {schema: {}}}}
      responses: *reported
  /api/runs/{id}/retry:
    post:
      summary: Continue a failed or quarantined run from the call that failed
      parameters: *of_id
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {repeat_once: &repeat {type: boolean, description: Allow `once` steps to run again}}}}}}
      responses:
        '200': &again {description: It is queued, content: {application/json: {schema: {type: object, required: [id], properties: {id: {type: string}, from: {type: integer}}}}}}
        default: *error
  /api/runs/{id}/rerun:
    post:
      summary: Start a new run that has this one's history before a call
      parameters: [*id, *key, *new_id]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [from]
              properties:
                from: {type: integer, description: The call's position}
                result: {description: 'Do not make that call again, but take this as its result'}
                repeat_once: *repeat
      responses: {'201': *again, '200': *again, default: *error}

  /api/inbox:
    get:
      summary: Everything that needs a person
      parameters: [*offset, *limit]
      responses:
        '200': {description: A page, content: {application/json: {schema: {$ref: '#/components/schemas/Inbox'}}}}
        default: *error
  /api/requests/{id}/approve:
    post:
      summary: Approve a request, in the token's name
      parameters: *of_id
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {reason: {type: string}, value: {description: 'An answer, or the payload as edited'}}}}}}
      responses: &decided
        '200': {description: This decision counts, content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}}
        default: *error
  /api/requests/{id}/reject:
    post:
      summary: Reject a request, in the token's name
      parameters: *of_id
      requestBody: *reason
      responses: *decided
  /api/requests/{id}/resolve:
    post:
      summary: Say what became of a step in doubt
      description: The id may also be that of a run with just one such step.
      parameters: *of_id
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [resolution]
              properties: {resolution: {enum: [done, retry, fail]}, reason: {type: string}, value: {description: 'The result of the step, which done needs'}}
      responses: *decided

  /api/sessions:
    get:
      summary: List sessions, most recently used first
      parameters: [{name: q, in: query, description: Text within the name, schema: {type: string}}, *offset, *limit]
      responses:
        '200':
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [sessions, total]
                properties: {sessions: {type: array, items: {$ref: '#/components/schemas/Session'}}, total: {type: integer}}
        default: *error
  /api/sessions/{name}:
    get:
      summary: A session, with its messages and turns
      parameters: [*name]
      responses:
        '200': {description: The session, content: {application/json: {schema: {$ref: '#/components/schemas/Session'}}}}
        default: *error

  /api/schedules:
    get:
      summary: List schedules, by name
      parameters: [*offset, *limit]
      responses:
        '200':
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [schedules, total]
                properties: {schedules: {type: array, items: {$ref: '#/components/schemas/Schedule'}}, total: {type: integer}}
        default: *error
  /api/schedules/{name}/unschedule:
    post:
      summary: Remove a schedule, until a worker starts with a file or program that declares it
      parameters: [*name]
      responses:
        '200':
          description: It is removed. Runs that it has started go on
          content: {application/json: {schema: {type: object, required: [name], properties: {name: {type: string}}}}}
        default: *error

  /api/changes:
    get:
      summary: Hear of changes anywhere in the store, whichever process made them
      description: |
        Server-sent events that say what to fetch again. They do not resume.

        - `ready` {inbox}: every change from now on is told, so fetch what you show. `inbox` counts what needs a person.
        - `runs` {runs: [{id, status}], overflow}: these began, moved or ended; with `overflow`, others did too
        - `inbox` {inbox}: what needs a person has changed
        - `failure` {code, message}: the stream is cut short
      responses:
        '200': {description: The stream, content: *stream}
        default: *error

  /v1/models:
    get:
      summary: The agents, as OpenAI's models
      responses:
        '200': {description: The list, content: {application/json: {schema: {type: object, required: [object, data]}}}}
        default: *error
  /v1/models/{name}:
    get:
      summary: One of them
      parameters: [*name]
      responses:
        '200': {description: The model, content: {application/json: {schema: {type: object, required: [object, id]}}}}
        default: *error
  /v1/chat/completions:
    post:
      summary: A turn, in OpenAI's chat protocol
      description: The reply's header Pawl-Run names the run. Settings for sampling are ignored, since the agent has its own.
      parameters:
        - *key
        - {name: Pawl-Session, in: header, description: 'Continue this session, and read only the last message', schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [model, messages]
              properties:
                model: {type: string, description: An agent's name}
                messages: {type: array, minItems: 1, items: {type: object, required: [role]}}
                stream: {type: [boolean, 'null']}
                stream_options: {type: [object, 'null']}
      responses:
        '200':
          description: A completion or its chunks
          content: {application/json: {schema: {type: object, required: [id, choices]}}, text/event-stream: {schema: {type: string}}}
        default: *error

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    Key:
      name: Idempotency-Key
      in: header
      description: Requests to one agent or workflow with the same key make one run. With another input, the answer is 409.
      schema: {type: string}
    KeyFrom:
      name: key_from
      in: query
      description: Where the key is, in place of Idempotency-Key. It is header.NAME, body.FIELD with dots between inner fields, or body for all of it.
      schema: {type: string}
    NewId: {name: id, in: query, description: 'The id of the run, which serves as a key does', schema: {type: string}}
  responses:
    Error:
      description: |
        400 invalid, ambiguous, json; 401 unauthorized; 403 forbidden; 404 not_found; 405 method;
        409 too_late (with the request as `data`), conflict, refused; 413 too_large; 502 a chat's turn failed;
        503 store, memory, busy, stopped
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties: {error: {$ref: '#/components/schemas/Failure'}}
  schemas:
    Failure:
      type: object
      required: [code, message]
      properties: {code: &text {type: string}, message: *text, data: {}}
    Status: {enum: [queued, running, waiting, in_doubt, diverged, quarantined, completed, failed, cancelled]}
    Me:
      type: object
      required: [name, read_only, version]
      properties: {name: *text, read_only: &flag {type: boolean}, version: *text}
    Catalog:
      type: object
      required: [agents, workflows]
      properties:
        workflows: {type: array, items: {type: object, required: [name], properties: {name: *text}}}
        agents:
          type: array
          items:
            type: object
            required: [name, model, provider, tools, openers, profiles]
            properties: {name: *text, description: *text, model: *text, provider: *text, tools: &texts {type: array, items: *text}, openers: *texts, profiles: *texts}
    Wait:
      type: object
      required: [kind]
      properties:
        kind: {type: string, description: 'approval, in_doubt, blocked, signal, sleep, retry, child, budget, session or queue'}
        id: {type: [string, 'null'], description: 'Of the request or the other run. For a queue, its name'}
        name: *text
        run: *text
        until: &whole {type: integer}
        payload: {description: Only in a report}
    Run:
      type: object
      required: [id, workflow, name, status, created, updated, cost, tokens, driven, cancelling, waiting]
      properties:
        id: *text
        workflow: *text
        name: *text
        status: {$ref: '#/components/schemas/Status'}
        parent: *text
        created: *whole
        updated: *whole
        cost: *whole
        tokens: *whole
        estimated: {type: boolean, description: The cost is an estimate}
        driven: {type: boolean, description: A live process holds it}
        cancelling: *flag
        waiting: {type: array, items: {$ref: '#/components/schemas/Wait'}}
    Report:
      allOf: [{$ref: '#/components/schemas/Run'}]
      required: [output, error]
      properties:
        input: {}
        output: {}
        error: {oneOf: [{type: 'null'}, {$ref: '#/components/schemas/Failure'}]}
        withheld: {type: boolean, description: 'Input and output are left out, because it is the child of a turn that has not completed. For a start-only token, so are the error and waits'}
        session: *text
        sequence: {type: integer, description: Follow the events after this to hear only of what is newer}
    Request:
      type: object
      required: [id, kind, name, payload, run, created, state]
      properties:
        id: *text
        kind: {enum: [approval, in_doubt, blocked]}
        name: *text
        payload: {description: 'Of an approval, the exact arguments, never masked'}
        run: *text
        run_name: {type: string, description: In the inbox}
        message: *text
        created: *whole
        deadline: *whole
        schema: {description: What an edited value must fit}
        idempotency_key: {type: string, description: Of a step in doubt}
        state: {enum: [pending, approved, rejected, expired, withdrawn, done, retry, fail]}
        by: *text
        reason: *text
        value: {}
        decided: *whole
    Inbox:
      type: object
      required: [requests, total, runs]
      properties:
        requests: {type: array, description: Oldest first, items: {$ref: '#/components/schemas/Request'}}
        total: {type: integer, description: Of requests}
        runs: {type: array, description: 'The newest diverged and quarantined runs, up to `limit` of each', items: {$ref: '#/components/schemas/Report'}}
    Call:
      type: object
      required: [position, depth, kind, name, started, state, cost, tokens, notes]
      properties:
        position: *whole
        depth: *whole
        kind: {type: string, description: 'Such as step, command, approval, llm, round, model, tool, check, sleep, child, scope, loop, iteration, fork or branch'}
        name: *text
        state: {enum: [open, done, failed, cancelled, dropped]}
        started: *whole
        ended: *whole
        input: {}
        output: {}
        error: {$ref: '#/components/schemas/Failure'}
        cost: *whole
        tokens: *whole
        notes: {type: array, items: {type: object, properties: {kind: *text, time: *whole, text: *text}}}
        clipped: {type: array, items: {enum: [input, output]}, description: 'These were large, and are the start of their JSON as text'}
        withheld: {type: boolean, description: 'Input and output are left out, because the turn has not passed its response checks'}
    AuditRow:
      type: object
      required: [run, row, time, position, hook, check, decision, reason, deterministic, handler, digest]
      properties: {row: *whole, time: *whole, position: *whole, hook: *text, check: *text, decision: *text, by: *text, request: *text, label: *text}
    Trace:
      type: object
      required: [id, agent, session, status, events]
      properties:
        events:
          type: array
          items:
            type: object
            required: [event, time, audit]
            properties:
              event: {type: string, description: 'turn.start, handler.start, handler.pass, handler.end, model.start, model.end, guard.end or turn.end'}
              time: *whole
              audit: {type: array, items: {$ref: '#/components/schemas/AuditRow'}}
              withheld: *flag
    Schedule:
      type: object
      required: [name, catch_up, overlap, workflow, source, next, last, last_run]
      properties:
        name: *text
        cron: *text
        zone: *text
        every_ms: {type: integer, description: In place of cron and zone}
        catch_up: {enum: [latest, none, all]}
        overlap: {enum: [skip, wait, allow]}
        workflow: *text
        agent: *text
        source: *text
        next: *whole
        last: {type: [integer, 'null'], description: When its last run was due}
        last_run: {type: [string, 'null']}
    Session:
      type: object
      required: [name, turns, created, updated, last_run, line]
      properties:
        name: *text
        turns: *whole
        created: *whole
        updated: *whole
        last_run: {type: [string, 'null'], description: The run of its last turn}
        line: {type: array, items: *text, description: 'The run that holds it, then those that wait'}
        runs: {type: array, items: *text, description: Not in lists}
        messages: {type: array, description: Not in lists, items: {type: object, required: [role]}}
