// The API's objects, as openapi.yaml describes them.

/**
 * @typedef {{code: string, message: string, data?: unknown}} Failure
 * @typedef {{kind: string, id: string | null, name: string, run: string, until?: number, payload?: unknown}} Wait
 * @typedef {{id: string, workflow: string, name: string, status: string, parent?: string, created: number,
 *   updated: number, cost: number, tokens: number, estimated?: boolean, driven: boolean, cancelling: boolean,
 *   waiting: Wait[]}} Run
 * @typedef {Run & {input?: unknown, output: unknown, error: Failure | null, session?: string,
 *   sequence: number}} Report
 * @typedef {{id: string, kind: string, name: string, payload?: unknown, run: string, run_name?: string,
 *   message?: string, created?: number, deadline?: number, schema?: unknown, idempotency_key?: string}} Ask
 * @typedef {{requests: Ask[], total: number, runs: Report[]}} Inbox
 * @typedef {{position: number, depth: number, kind: string, name: string, state: string, started: number,
 *   ended?: number, input?: unknown, output?: unknown, error?: Failure, cost: number, tokens: number,
 *   notes: {kind: string, time: number, text: string}[], clipped?: string[], withheld?: boolean}} Call
 * @typedef {{row: number, time: number, position: number, hook: string, check: string, decision: string,
 *   reason: string | null, deterministic: boolean, digest: string, by?: string, label?: string}} AuditRow
 * @typedef {{event: string, time: number, audit: AuditRow[], message?: unknown, answer?: unknown,
 *   metadata?: unknown, error?: Failure, withheld?: boolean, refused?: boolean, opener?: string, trace?: string,
 *   model?: string, tools?: string[], decision?: string, check?: string}} Stage
 * @typedef {{role: string, content?: unknown, name?: string,
 *   calls?: {name: string, arguments: unknown}[]}} Message
 * @typedef {{name: string, turns: number, created: number, updated: number, last_run: string | null, line: string[],
 *   runs: string[], messages: Message[]}} Session
 * @typedef {{name: string, description?: string, model: string, openers: string[], profiles: string[]}} Agent
 * @typedef {{agents: Agent[], workflows: {name: string}[]}} Catalog
 */

/**
 * What a view is given. `signal` aborts when the person leaves it.
 * @typedef {{root: HTMLElement, signal: AbortSignal, name: string, query: URLSearchParams}} Page
 */

export {};
