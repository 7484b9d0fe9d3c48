/* SPDX-License-Identifier: MIT */
/* The bars, the flame graph, the histograms and the timeline. */

function dot(kind)
{
	return element('span', { className : `dot ${kind}` });
}

/* Each part is its class, its label and its nanoseconds. */
function splitBar(parts)
{
	const known = parts.filter(([, , amount ]) => amount);
	const whole = known.reduce((sum, [, , amount ]) => sum + amount, 0);
	const bar = box('bar', ...known.map(([ kind, , amount ]) => element('div', {
						    className : kind,
						    style : `width: ${100 * amount / whole}%`
					    })));

	return box('split', bar,
		   box('legend',
		       ...parts.map(([ kind, label, amount ]) => element(
					    'span', {}, dot(kind), `${label} ${time(amount)}`))));
}

function flameTree(rows)
{
	const nodes = rows.map(([, name, ...totals ]) =>
				       ({ name, totals, children : [], parent : null }));

	rows.forEach(([ parent ], i) => {
		nodes[i].parent = nodes[parent];
		nodes[parent]?.children.push(nodes[i]);
	});
	nodes.forEach(node => node.children.sort((a, b) => a.name < b.name ? -1 : 1));
	return nodes[0];
}

function flameColour(name)
{
	let hash = 0;

	for (const character of name)
		hash = (hash * 31 + character.codePointAt(0)) % 9973;
	return name === 'all' || name === 'unattributed'
		       ? '#d5d9e0'
		       : `hsl(${12 + hash % 40} 88% ${68 + hash % 11}%)`;
}

function flameGraph(flames)
{
	const narrowest = 0.002, rowHeight = 20,
	      hint = 'Click a frame to zoom, and a frame above it to go back.';
	const choices = flames.flatMap(flame => {
		const root = flameTree(flame.nodes);

		return flame.metrics.map((metric, index) =>
						 ({ root, index, metric, title : flame.title }));
	});
	const weight = element('select', { ariaLabel : 'Weight' },
			       ...choices.map(({ title, metric }) => element(
						      'option', {}, `${title}: ${metric.name}`)));
	const search = element(
		'input', { type : 'search', placeholder : 'Highlight', ariaLabel : 'Highlight' });
	const area = box('flame'), detail = box('note', hint);
	let focus = null;

	function draw()
	{
		const { root, index, metric } = choices[weight.selectedIndex];
		const wanted = search.value.trim().toLowerCase(), frames = [], above = [];
		let depth = 0;

		function frame(node, row, left, width)
		{
			const amount = (metric.partial ? '>' : '') +
				       (metric.is_time ? time : count)(node.totals[index]);
			const title = `${node.name}: ${amount}, ${
				percent(node.totals[index] / root.totals[index])}`;

			depth = Math.max(depth, row + 1);
			frames.push(element('div', {
				title,
				className : node.name.toLowerCase().includes(wanted) ? '' : 'dim',
				style : `top: ${row * rowHeight}px; left: ${100 * left}%; width: ${
					100 * width}%; background: ${flameColour(node.name)}`,
				onclick : () => zoom(node),
				onmouseenter : () => detail.textContent = title,
			},
					    width > 0.02 && node.name));
		}

		function descend(node, row, left)
		{
			frame(node, row, left, node.totals[index] / focus.totals[index]);
			for (const child of node.children) {
				const width = child.totals[index] / focus.totals[index];

				if (width >= narrowest)
					descend(child, row + 1, left);
				left += width;
			}
		}

		for (let node = focus?.parent; node; node = node.parent)
			above.unshift(node);
		if (above[0] !== root || !focus.totals[index]) {
			focus = root;
			above.length = 0;
		}
		above.forEach((node, row) => frame(node, row, 0, 1));
		if (root.totals[index])
			descend(focus, above.length, 0);
		detail.textContent = root.totals[index] ? hint : `There were no ${metric.name}.`;
		area.style.height = `${depth * rowHeight}px`;
		area.replaceChildren(...frames);
	}

	function zoom(node)
	{
		focus = node;
		draw();
	}

	/* With no spans, the samples are what there is to see. */
	if (flames.length > 1 && flames[0].nodes.length <= 2)
		weight.selectedIndex = flames[0].metrics.length;
	weight.onchange = search.oninput = draw;
	draw();
	return box('graph',
		   box('controls', weight, search,
		       element('button', { onclick : () => zoom(null) }, 'Reset zoom')),
		   detail, area);
}

/* There are four bins to an octave. Heights are logarithmic, or the tail would not show. */
function histogram({ name, bins, p50, p99, count : instances })
{
	const edge = bin => 2 ** Math.floor(bin / 4) * (1 + bin % 4 / 4);
	const used = bins.flatMap((amount, bin) => amount ? [ bin ] : []);
	const first = used[0], end = Math.max(used[used.length - 1] + 1, first + 24);
	const highest = Math.log(1 + Math.max(...bins));
	const bars =
		bins.slice(first, end)
			.map((amount, i) => element('div', {
				     className : edge(first + i) > p99 ? 'preempted' : 'blocked',
				     style : `height: ${100 * Math.log(1 + amount) / highest}%`,
				     title : `${count(amount)} from ${time(edge(first + i))} to ${
					     time(edge(first + i + 1))}`,
			     }));

	return box('histogram', element('h3', { title : name }, name),
		   box('note', `${count(instances)} × · p50 ${time(p50)} · p99 ${time(p99)}`),
		   box('bins', ...bars),
		   box('axis', ...[first, Math.round((first + end) / 2), end].map(
				       bin => element('span', {}, time(edge(bin))))));
}

function timeline(lanes, outliers, splitsWaiting)
{
	const states = [ 'cpu', 'blocked', 'preempted' ], width = 2000, height = 60,
	      markHeight = 12;
	const end = Math.max(
		...lanes.map(lane => lane.start_ns + lane.slot_ns * lane.slots.length / 3));
	const colour = kind =>
		getComputedStyle(document.documentElement).getPropertyValue(`--${kind}`);
	const colours = states.map(colour);

	function paint(lane)
	{
		const canvas = element('canvas', { width, height }), pen = canvas.getContext('2d');
		const columns = Array.from({ length : width }, () => [0, 0, 0]);

		/* A short thread's slots are narrower than a column, and a long one's wider. */
		for (let slot = 0; slot < lane.slots.length / 3; slot++) {
			const from = width * (lane.start_ns + slot * lane.slot_ns) / end,
			      to = from + width * lane.slot_ns / end;

			for (let x = Math.max(0, Math.floor(from)); x < Math.min(to, width); x++)
				states.forEach((_, state) => columns[x][state] +=
					       lane.slots[3 * slot + state] *
					       (Math.min(to, x + 1) - Math.max(from, x)));
		}
		columns.forEach((shares, x) => {
			let bottom = height;

			for (const state of [0, 2, 1]) {
				const part = (height - markHeight) * shares[state] / 100;

				pen.fillStyle = colours[state];
				pen.fillRect(x, bottom -= part, 1, part);
			}
		});
		pen.fillStyle = colour('text');
		for (const outlier of outliers.filter(({ tid }) => tid === lane.tid))
			pen.fillRect(width * outlier.start_ns / end, 2,
				     Math.max(3, width * outlier.duration_ns / end),
				     markHeight - 5);
		return box('lane',
			   element('span', { title : lane.name }, `${lane.tid} ${lane.name}`),
			   canvas);
	}

	const labels = splitsWaiting ? [ 'running', 'blocked', 'preempted' ]
				     : [ 'running', 'blocked or preempted' ];

	return box(
		'timeline',
		box('legend',
		    ...labels.map((label, i) => element('span', {}, dot(states[i]), label)),
		    outliers.length > 0 && element('span', {}, '▬ a slow instance')),
		...[...lanes].sort((a, b) => a.start_ns - b.start_ns || a.tid - b.tid).map(paint),
		box('lane', element('span', {}),
		    box('axis',
			...[0, 1, 2, 3, 4].map(i => element('span', {}, time(i * end / 4))))));
}
