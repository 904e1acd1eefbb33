// Fills in the advice, and the tables of steps, regions and collectives.
'use strict';

const orUnknown = (value, format) => value === null ? 'unknown' : format(value);

// Each column is its heading, a function from a row to its text or node, and a class.
function addTable(parent, rows, columns, classOf = () => '') {
  const table = add(parent, 'table'), head = add(table, 'tr');
  columns.forEach(([heading, , className]) => add(head, 'th', heading, className));
  for (const row of rows) {
    const line = add(table, 'tr', '', classOf(row));
    for (const [, content, className] of columns) {
      const cell = add(line, 'td', '', className);
      cell.append(content(row));
      cell.title = cell.textContent;
    }
  }
}

// Gives the section, which stays hidden if it has no rows.
function sectionFor(id, rows) {
  byId(id).hidden = rows.length === 0;
  return byId(id);
}

function showAdvice() {
  const section = sectionFor('advice', data.advice);
  for (const {text, evidence} of data.advice) {
    const measured = evidence.basis && ` ${Math.round(evidence.share_pct)}% of ${evidence.basis}, where the limit is ` +
                                       `${evidence.threshold_pct}%.`;
    add(add(section, 'p', text), 'span', measured || '', 'note');
  }
}

function showSteps() {
  const shown = 16, longest = most(data.steps.map(row => row.mean));
  function bar(row) {
    const box = Object.assign(document.createElement('div'), {className: 'bar'});
    const parts = row.wait === null ? [[row.mean, states[3]]] : [[row.own, states[0]], [row.wait, states[1]]];
    for (const [time, [, background]] of parts) {
      Object.assign(add(box, 'span').style, {width: `${100 * time / longest}%`, background});
    }
    return box;
  }
  const columns = [['rank', row => ranks[row.place].rank], ['', bar, 'wide'], ['steps', row => row.count],
                   ['mean step', row => asTime(row.mean)], ['own time', row => orUnknown(row.own, asTime)],
                   ['waiting', row => orUnknown(row.wait, asTime)],
                   ['longest step', row => `${asTime(row.longest)} (#${row.longest_number})`]];
  const classOf = row => data.culprits.includes(row.place) ? 'culprit' : '';
  let parent = sectionFor('steps', data.steps);
  if (data.steps.length > shown) {
    add(parent, 'h3', 'The ranks with the longest time of their own');
    addTable(parent, [...data.steps].sort((a, b) => b.own - a.own).slice(0, shown / 2), columns, classOf);
    parent = add(parent, 'details');
    add(parent, 'summary', `All ${data.steps.length} ranks`);
  }
  addTable(parent, data.steps, columns, classOf);
}

function showRegions() {
  const withoutScopes = name => name.startsWith('void ') ? name.slice(5).replaceAll(/\w+::/g, '') : name;
  addTable(sectionFor('regions', data.regions), data.regions, [
    ['name', row => withoutScopes(row.name), 'name'], ['calls', row => row.calls],
    ['mean of a rank', row => asTime(row.mean)], ['most', row => asTime(row.most)], ['on rank', row => row.rank]]);
}

function showCollectives() {
  addTable(sectionFor('collectives', data.collectives), data.collectives, [
    ['name', row => row.name, 'name'], ['calls', row => row.calls], ['size', row => orUnknown(row.bytes, asBytes)],
    ['mean of a rank', row => asTime(row.mean)],
    ['waiting', row => orUnknown(row.wait_pct, percent => asPercent(percent / 100))],
    ['for rank', row => row.straggler ?? '']]);
}

showAdvice();
showSteps();
showRegions();
showCollectives();
