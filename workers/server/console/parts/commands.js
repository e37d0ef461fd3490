// The dialogs that start and steer runs.
/** @import {Call, Catalog, Run} from '../lib/types.js' */
import { get, path, post } from '../lib/api.js';
import { fill, h, place } from '../lib/dom.js';
import { randomId, typed } from '../lib/json.js';
import { dialog, editor, field } from './dialog.js';

/** @param {{id: string}} run */
function open({ id }) {
  location.hash = place('runs', id);
}

function repeatOnce() {
  const box = h('input', { type: 'checkbox' });
  return { box, label: h('label', 'check', box, 'Let steps that must run only once run again') };
}

export function startRun() {
  const what = h('select', { required: true, change: explain }), label = h('span', '', 'Input'), input = editor();
  const key = randomId();
  const isAgent = () => what.value.startsWith('agents/');
  function explain() {
    fill(label, isAgent() ? 'Message' : 'Input, as JSON (optional)');
  }
  const act = () => post(what.value, isAgent() ? { message: input.value || undefined } : typed(input.value.trim() || 'null'), key).then(open);
  dialog({ title: 'Start a run', verb: 'Start', act }, field('Agent or workflow', what), h('label', 'field', label, input));
  get('catalog').then((/** @type {Catalog} */ { agents, workflows }) => {
    fill(what,
      agents.map(({ name }) => h('option', { value: path`agents/${name}/turns` }, `${name} (agent)`)),
      workflows.map(({ name }) => h('option', { value: path`workflows/${name}/runs` }, name)));
    explain();
  }, (error) => what.after(h('p', 'error', error.message)));
}

/** @param {Run} run @param {() => void} done */
export function cancelRun(run, done) {
  const reason = h('input', {});
  const act = () => post(path`runs/${run.id}/cancel`, { reason: reason.value }).then(() => done());
  dialog({ title: `Cancel ${run.name}?`, verb: 'Cancel the run', danger: true, act },
    h('p', '', 'The run and its children stop for good, and their undo steps run.'), field('Reason (optional)', reason));
}

/** @param {Run} run @param {() => void} done */
export function retryRun(run, done) {
  const once = repeatOnce();
  const act = () => post(path`runs/${run.id}/retry`, { repeat_once: once.box.checked }).then(() => done());
  dialog({ title: `Retry ${run.name}?`, verb: 'Retry', act },
    h('p', '', 'The run goes on from the call that failed. What it had finished is kept.'), once.label);
}

/** @param {string} run @param {Call} call */
export function rerunFrom(run, call) {
  const once = repeatOnce(), result = editor(), key = randomId();
  const act = () => post(path`runs/${run}/rerun`, {
    from: call.position,
    repeat_once: once.box.checked,
    result: result.value.trim() ? typed(result.value) : undefined,
  }, key).then(open);
  dialog({ title: `Rerun from ${call.name}`, verb: 'Rerun', act },
    h('p', '', `A new run keeps the history before call ${call.position}, and does the rest again.`),
    field('Skip this call and use this result, as JSON (optional)', result), once.label);
}
