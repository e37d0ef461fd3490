// A turn's stages, each beside its audit rows, and a run's audit by itself.
/** @import {AuditRow, Stage} from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { clock, duration } from '../lib/format.js';
import { prose } from '../lib/json.js';
import { badge, empty, failure, labelled, table } from './widgets.js';

/** @param {Stage} stage @returns {[string, string]} Its title and tone. */
function describe(stage) {
  /** @type {Record<string, [string, string]>} */
  const known = {
    'turn.start': stage.refused ? ['Request refused', 'bad'] : [stage.opener ? `Opener ${stage.opener}` : 'Request', 'good'],
    'handler.start': [`Handler ${stage.trace} is at work`, 'busy'],
    'handler.pass': [`Handler ${stage.trace} passed`, 'quiet'],
    'handler.end': [`Handler ${stage.trace}`, 'good'],
    'model.start': [`Model ${stage.model ?? ''} is at work`, 'busy'],
    'model.end': [`Model ${stage.model ?? ''}`, 'good'],
    'guard.end': stage.decision === 'block' ? [`Blocked by ${stage.check}`, 'bad'] : ['Response checks passed', 'good'],
    'turn.end': ['Response', 'good'],
  };
  return known[stage.event] ?? [stage.event, 'quiet'];
}

/** @param {AuditRow} row */
function auditLine(row) {
  return h('li', '', badge(row.decision), h('div', '', h('strong', '', row.check), ' ',
    h('span', 'muted', [row.hook, row.label, row.by && `by ${row.by}`, row.deterministic && 'deterministic'].filter(Boolean).join(' · ')), row.reason && h('p', '', row.reason)));
}

/** @param {Stage[]} stages */
export function trace(stages) {
  return h('div', 'card flush trace',
    h('div', 'stage columns', h('span', '', 'Call trace'), h('span', '', 'Audit')),
    stages.map((stage) => {
      const [title, tone] = describe(stage), said = stage.message ?? stage.answer;
      return h('div', `stage ${stage.error ? 'bad' : tone}`,
        h('div', 'told',
          h('div', 'line', h('span', 'dot'), h('strong', '', title), h('span', 'muted origin', `+${duration(stage.time - stages[0].time)}`)),
          stage.tools?.length ? h('p', 'muted', `Called ${stage.tools.join(', ')}`) : null,
          said !== undefined && h('p', 'said', prose(said)),
          stage.withheld && h('p', 'muted', 'Withheld until the response checks have passed.'),
          labelled('Metadata', stage.metadata),
          stage.error && failure(stage.error)),
        h('ul', 'verdicts', stage.audit.map(auditLine)));
    }));
}

/** @param {AuditRow[]} rows */
export function audit(rows) {
  if (!rows.length) return empty('done', 'No audit rows', 'Each check, policy and decision of this run adds one.');
  return table('audit', ['Decision', 'Check', 'Hook', 'By', 'Reason', 'Time', 'Digest'], rows.map((row) => [
    badge(row.decision), h('strong', '', row.check), row.hook, row.by, row.reason, clock(row.time),
    h('code', { title: row.digest }, row.digest?.slice(0, 16))]));
}
