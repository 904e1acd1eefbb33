// Appended to a report by test_report.py. Uses the page as a reader would, and writes down what it then shows.
addEventListener('load', () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const texts = selector => all(selector).map(node => node.textContent);
  const timeline = document.getElementById('timeline');

  // The number of pixels of each colour.
  function colours(canvas) {
    const counts = {};
    const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
    for (let at = 0; at < pixels.length; at += 4) {
      if (pixels[at + 3] === 255) {
        const colour = ((1 << 24) + (pixels[at] << 16) + (pixels[at + 1] << 8) + pixels[at + 2]).toString(16).slice(1);
        counts[colour] = (counts[colour] ?? 0) + 1;
      }
    }
    return counts;
  }

  // At a share of the timeline's width, in the row of the rank that the finding names.
  function point(type, share) {
    const box = timeline.getBoundingClientRect(), rows = all('#breakdown tr:has(td)');
    const row = Math.max(0, rows.findIndex(other => other.className === 'culprit'));
    const clientX = box.left + share * box.width, clientY = box.top + (row + 0.3) * (box.height - 24) / rows.length;
    timeline.dispatchEvent(new PointerEvent(type, {clientX, clientY, bubbles: true}));
    return document.getElementById('tip').textContent;
  }

  const seen = {
    title: document.title,
    finding: texts('h1')[0],
    findings: texts('h1, .finding').join('\n'),
    headings: all('h2').filter(node => node.offsetParent).map(node => node.textContent),
    slowSteps: [...new Set(texts('#steps .culprit td:first-child'))],
    regions: texts('#regions td:first-child'),
    collectives: all('#collectives tr:has(td)').map(row => [row.firstChild.textContent, row.lastChild.textContent]),
    ranks: texts('#breakdown td:first-child'),
    culprits: texts('#breakdown .culprit td:first-child'),
    measures: texts('#measure option'),
    warnings: texts('.warning'),
    tags: [...new Set(all('body *').map(node => node.localName))],
    timeline: colours(timeline),
    otherCanvases: all('canvas').slice(1).map(canvas => Object.keys(colours(canvas)).length),
    tips: [0.3, 0.4, 0.5, 0.6, 0.7].map(share => point('pointermove', share)),
    overflows: document.documentElement.scrollWidth > innerWidth,
    loaded: performance.getEntriesByType('resource').length,
  };
  const whole = timeline.toDataURL();
  point('pointerdown', 0.4);
  point('pointerup', 0.5);
  seen.zooms = timeline.toDataURL() !== whole && !document.getElementById('reset').disabled;
  document.getElementById('reset').click();
  seen.resets = document.getElementById('reset').disabled;
  document.body.textContent = `SEEN ${encodeURIComponent(JSON.stringify(seen))} SEEN`;
});
