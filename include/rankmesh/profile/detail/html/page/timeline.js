// Draws the breakdown of each rank, and the timeline.
'use strict';

function showBreakdown() {
  const used = states.map((_, state) => state).filter(state => ranks.some(rank => rank.times[state] > 0));
  for (const state of used) {
    const entry = add(byId('states'), 'span');
    add(entry, 'i').style.background = states[state][1];
    entry.append(states[state][0]);
  }
  const dense = ranks.length > 16;
  const headings = dense ? ['comp.', 'wait', 'comm.', 'idle', 'other', 'data'] :
                           ['computing', 'waiting', 'communicating', 'idle', 'other', 'for data'];
  const longest = most(ranks.map(rank => sum(rank.times)));
  const rowsEach = dense ? Math.ceil(ranks.length / 2) : ranks.length;
  let table;
  ranks.forEach((rank, place) => {
    if (place % rowsEach === 0) {
      table = add(byId('breakdown'), 'table', '', dense ? 'dense' : '');
      const head = add(table, 'tr');
      for (const text of ['rank', '', ...used.map(state => headings[state]), 'made others wait']) {
        add(head, 'th', text);
      }
    }
    const row = add(table, 'tr', '', data.culprits.includes(place) ? 'culprit' : '');
    add(row, 'td', rank.rank).title = rank.host;
    const bar = add(add(row, 'td', '', 'wide'), 'div', '', 'bar');
    for (const state of used) {
      const part = add(bar, 'span');
      part.style.width = `${100 * rank.times[state] / longest}%`;
      part.style.background = states[state][1];
      part.title = `${states[state][0]}: ${asTime(rank.times[state])}`;
      add(row, 'td', asPercent(rank.times[state] / (sum(rank.times) || 1)));
    }
    add(row, 'td', asPercent(rank.caused));
  });
}

function showTimeline() {
  const canvas = byId('timeline');
  const rowHeight = Math.max(2, Math.min(36, Math.floor(768 / ranks.length)));
  const barHeight = rowHeight - (rowHeight > 20 ? 10 : rowHeight > 4 ? 2 : 0);
  const left = 44, bottom = rowHeight * ranks.length;
  let from = 0, to = data.run, dragged = null, width = 1;
  const xOf = time => left + (Math.min(Math.max(time, from), to) - from) / (to - from) * width;
  const timeAt = x => from + Math.min(Math.max((x - left) / width, 0), 1) * (to - from);
  const sharesOf = state => Array.isArray(state) ? state : states.map((_, index) => index === state ? 100 : 0);

  // Slices narrower than a pixel are added up in its column, so that none hides another.
  function drawRow(pen, rank, top) {
    const columns = Array.from({length: width}, () => states.map(() => 0));
    const visible = rank.slices.filter(([start, end]) => end > from && start < to);
    for (const [start, end, , , state] of visible) {
      const first = xOf(start) - left, last = xOf(end) - left, shares = sharesOf(state);
      for (let x = Math.floor(first); x < Math.min(last, width); ++x) {
        const covered = Math.min(last, x + 1) - Math.max(first, x);
        shares.forEach((share, index) => columns[x][index] += covered * share / 100);
      }
    }
    columns.forEach((column, x) => {
      let y = top + barHeight;
      column.forEach((share, state) => share && fill(pen, states[state][1], left + x, y -= share * barHeight, 1,
                                                     share * barHeight));
    });
    for (const [start, end, name, , state] of visible) {
      const x = xOf(start), room = xOf(end) - x, text = data.names[name];
      if (room > 8 && !Array.isArray(state)) {
        fill(pen, '#ffffff99', x, top, 1, barHeight);
        const letters = Math.floor((room - 8) / 6.6);
        if (barHeight >= 10 && letters >= Math.min(text.length, 6)) {
          const shown = text.length > letters ? `${text.slice(0, letters - 1)}\u2026` : text;
          pen.save();
          pen.beginPath();
          pen.rect(x, top, room, barHeight);
          pen.clip();
          write(pen, shown, x + 5, top + barHeight / 2 + 0.5, 'left', state === 2 ? '#fff' : ink);
          pen.restore();
        }
      }
    }
  }

  // Thick along a rank, and thin where it crosses to another.
  function drawPath(pen) {
    const yOf = place => place * rowHeight + barHeight + (rowHeight > 20 ? 1 : -1);
    const crowded = data.path.filter(([, start, end]) => end >= from && start <= to).length > width / 8;
    data.path.forEach(([place, start, end], index) => {
      if (end >= from && start <= to) {
        fill(pen, '#000', xOf(start), yOf(place), Math.max(1, xOf(end) - xOf(start)), 3);
        if (index > 0 && start >= from && !crowded) {
          const before = yOf(data.path[index - 1][0]);
          fill(pen, '#000000aa', xOf(start), Math.min(before, yOf(place)), 1, Math.abs(before - yOf(place)) + 3);
        }
      }
    });
  }

  function draw() {
    const pen = penFor(canvas, bottom + 24);
    width = Math.max(1, canvas.clientWidth - left);
    drawTimeAxis(pen, from, to, left, left + width, bottom);
    const labelEvery = Math.ceil(12 / rowHeight);
    ranks.forEach((rank, place) => {
      drawRow(pen, rank, place * rowHeight);
      const culprit = data.culprits.includes(place);
      if (place % labelEvery === 0 || culprit) {
        write(pen, rank.rank, left - 8, place * rowHeight + barHeight / 2 + 1, 'right', culprit ? alarm : faint);
      }
    });
    drawPath(pen);
    byId('reset').disabled = from === 0 && to === data.run;
  }

  function zoom(start, end) {
    const nanosecond = 0.001;
    [from, to] = [start, Math.max(end, start + 10 * nanosecond)];
    draw();
  }

  canvas.addEventListener('pointerdown', event => {
    const pen = canvas.getContext('2d');
    dragged = {x: event.offsetX, picture: pen.getImageData(0, 0, canvas.width, canvas.height)};
  });
  canvas.addEventListener('pointermove', event => {
    if (dragged) {
      const pen = canvas.getContext('2d');
      pen.putImageData(dragged.picture, 0, 0);
      fill(pen, '#1c243033', dragged.x, 0, event.offsetX - dragged.x, bottom);
    }
  });
  for (const ending of ['pointerup', 'pointercancel']) {
    addEventListener(ending, event => {
      if (dragged) {
        const [low, high] = [dragged.x, event.clientX - canvas.getBoundingClientRect().left].sort((a, b) => a - b);
        dragged = null;
        ending === 'pointerup' && high - low > 4 ? zoom(timeAt(low), timeAt(high)) : draw();
      }
    });
  }
  byId('reset').addEventListener('click', () => zoom(0, data.run));
  byId('coarse').hidden = !data.coarse;
  explain(canvas, (x, y) => {
    const rank = ranks[Math.floor(y / rowHeight)], time = timeAt(x);
    const slice = rank && x >= left && rank.slices.find(([start, end]) => start <= time && time < end);
    if (slice) {
      const [start, end, name, awaited, state] = slice;
      const doing = sharesOf(state).map((share, index) => share && `${states[index][0]} ${share}%`).filter(Boolean);
      const summary = awaited >= 0 ? `waiting for rank ${awaited}` : states[state]?.[0];
      return [`rank ${rank.rank}: ${Array.isArray(state) ? doing.join(', ') : summary}`, data.names[name],
              `${asTime(end - start)}, from ${asTime(start, 6)}`].filter(Boolean).join('\n');
    }
  });
  keepDrawn(draw);
}

showBreakdown();
showTimeline();
