// Draws the heat map, and the charts of CPU and memory.
'use strict';

// Each cell is its row, its column, its value, and what else there is to say of it.
function heatMeasures() {
  const linkCells = index => data.links.filter(link => link[index] > 0).map(link => [
    link[0], link[1], link[index], `${link[6]}, ${counted(link[3], 'message')}, ${asBytes(link[2])}`]);
  const link = {rows: 'from rank', columns: 'to rank', hue: 262};
  return [
    {...link, title: 'bytes', top: 'Links that carried most', cells: linkCells(2), format: asBytes},
    {...link, title: 'time in transit', top: 'Links that were busy longest', cells: linkCells(4), format: asTime},
    {...link, title: 'bandwidth', top: 'Slowest links', cells: linkCells(5), format: rate => `${asBytes(rate)}/s`,
     rising: true},
    {title: 'who made whom wait', top: 'Longest waits', rows: 'caused by rank', columns: 'waiting rank', hue: 24,
     cells: data.waits, format: asTime},
  ].filter(measure => measure.cells.length > 0);
}

function showHeatMap() {
  const measures = heatMeasures(), canvas = byId('heat'), choice = byId('measure');
  if (measures.length === 0) {
    byId('communication').replaceChildren();
    add(byId('communication'), 'p', 'These traces show no communication between two of their ranks.', 'note');
    return;
  }
  measures.forEach(measure => add(choice, 'option', measure.title));
  // Bytes are often the same on every link, and then time says more.
  const varies = ({cells}) => cells.some(cell => cell[2] > 1.5 * cells[0][2] || cells[0][2] > 1.5 * cell[2]);
  choice.selectedIndex = Math.max(0, measures.findIndex(varies));
  const margin = 44;
  let size = 1;

  function drawGrid(measure) {
    const side = Math.min(canvas.clientWidth - margin, Math.max(280, 8 * ranks.length));
    size = side > ranks.length ? Math.floor(side / ranks.length) : side / ranks.length;
    const extent = size * ranks.length, gap = size >= 6 ? 1 : 0, peak = most(measure.cells.map(cell => cell[2]));
    const pen = penFor(canvas, margin + extent + 30);
    const colour = share => `hsl(${measure.hue} 60% ${91 - 58 * share}%)`;
    fill(pen, '#f7f8fa', margin, margin, extent, extent);
    for (const [row, column, value] of measure.cells) {
      const x = margin + column * size, y = margin + row * size;
      fill(pen, colour(value / peak), x, y, size - gap, size - gap);
      if (size >= 62) {
        write(pen, measure.format(value), x + size / 2, y + size / 2, 'center', value > 0.6 * peak ? '#fff' : ink);
      }
    }
    for (let place = 0; place < ranks.length; place += 2 ** Math.max(0, Math.ceil(Math.log2(22 / size)))) {
      write(pen, ranks[place].rank, margin + (place + 0.5) * size, margin - 9, 'center');
      write(pen, ranks[place].rank, margin - 5, margin + (place + 0.5) * size, 'right');
    }
    write(pen, measure.columns, margin + extent / 2, 14, 'center');
    for (let x = 0; x < 120; ++x) {
      fill(pen, colour(x / 119), margin + x, margin + extent + 12, 1, 10);
    }
    write(pen, '0', margin - 5, margin + extent + 17, 'right');
    write(pen, measure.format(peak), margin + 125, margin + extent + 17, 'left');
    pen.rotate(-Math.PI / 2);
    write(pen, measure.rows, -margin - extent / 2, 8, 'center');
  }

  function listExtremes(measure) {
    const table = byId('top');
    byId('top-title').textContent = measure.top;
    table.replaceChildren();
    const head = add(table, 'tr');
    [measure.rows, measure.columns, '', ''].forEach(text => add(head, 'th', text));
    const sorted = [...measure.cells].sort((a, b) => measure.rising ? a[2] - b[2] : b[2] - a[2]);
    for (const [row, column, value, detail] of sorted.slice(0, 10)) {
      const line = add(table, 'tr');
      [ranks[row].rank, ranks[column].rank, measure.format(value)].forEach(text => add(line, 'td', text));
      add(line, 'td', detail, 'note');
    }
  }

  function draw() {
    drawGrid(measures[choice.selectedIndex]);
    listExtremes(measures[choice.selectedIndex]);
  }

  choice.addEventListener('change', draw);
  explain(canvas, (x, y) => {
    const measure = measures[choice.selectedIndex];
    const row = Math.floor((y - margin) / size), column = Math.floor((x - margin) / size);
    const cell = measure.cells.find(other => other[0] === row && other[1] === column);
    return cell && `${measure.rows} ${ranks[row].rank}, ${measure.columns} ${ranks[column].rank}: ` +
                   `${measure.format(cell[2])}\n${cell[3] ?? ''}`;
  });
  keepDrawn(draw);
}

// One line for each of `lines`, with the highest in colour.
function showUsageChart(title, lines, column, format) {
  const height = 130, left = 56, bottom = height - 22, top = 8;
  const series = lines.map(({label, samples}) => {
    const points = samples.filter(sample => sample[column] !== null).map(sample => [sample[0], sample[column]]);
    return {label, points, mean: sum(points.map(point => point[1])) / points.length};
  }).filter(line => line.points.length > 0).sort((a, b) => a.mean - b.mean);
  if (series.length === 0) {
    return;
  }
  const highest = series.at(-1), box = add(byId('usage'), 'div');
  add(add(box, 'h3', title), 'span', ` ${series.length > 1 ? 'highest: ' : ''}${highest.label}, ` +
                                     `${format(highest.mean)} on average`, 'note');
  const canvas = add(box, 'canvas');
  const peak = most(series.map(line => most(line.points.map(point => point[1])))) || 1;
  const step = roundStep(peak, 4), ceiling = step * Math.ceil(peak / step);
  const xOf = time => left + time / data.run * (canvas.clientWidth - left);
  const yOf = value => bottom - value / ceiling * (bottom - top);
  keepDrawn(() => {
    const pen = penFor(canvas, height);
    drawTimeAxis(pen, 0, data.run, left, canvas.clientWidth, bottom);
    for (let tick = 0; tick * step <= ceiling * 1.001; ++tick) {
      fill(pen, rule, left, yOf(tick * step), canvas.clientWidth, 1);
      write(pen, format(tick * step), left - 6, yOf(tick * step), 'right');
    }
    for (const line of series) {
      pen.strokeStyle = line === highest ? '#1f66ad' : '#8793a399';
      pen.lineWidth = line === highest ? 2 : 1;
      pen.beginPath();
      pen.moveTo(left, yOf(line.points[0][1]));
      line.points.forEach(([time, value]) => pen.lineTo(xOf(time), yOf(value)));
      pen.stroke();
    }
  });
  explain(canvas, (x, y) => {
    const readings = series.map(line => [line.label, (line.points.find(([time]) => xOf(time) >= x) ?? [])[1]]);
    const [nearest] = readings.filter(([, value]) => value !== undefined)
        .sort((a, b) => Math.abs(yOf(a[1]) - y) - Math.abs(yOf(b[1]) - y));
    return nearest && `${nearest[0]}: ${format(nearest[1])}`;
  });
}

function showUsage() {
  const processes = ranks.map(({rank, samples}) => ({label: `rank ${rank}`, samples}));
  const lastLiving = [...ranks].sort((a, b) => (b.samples.at(-1)?.[0] ?? 0) - (a.samples.at(-1)?.[0] ?? 0));
  const machines = [...hosts].map(label => ({...lastLiving.find(rank => rank.host === label), label}));
  const percent = value => `${Number(value.toPrecision(3))}%`;
  showUsageChart('CPU of each process, of one core', processes, 1, percent);
  showUsageChart('Memory of each process', processes, 2, asBytes);
  showUsageChart('CPU of each host, of all cores', machines, 3, percent);
  showUsageChart('Memory in use on each host', machines, 4, asBytes);
  if (!byId('usage').firstChild) {
    add(byId('usage'), 'p', 'These traces have no samples of CPU and memory.', 'note');
  }
}

showHeatMap();
showUsage();
