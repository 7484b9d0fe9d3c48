/* SPDX-License-Identifier: MIT */
/* Elements, numbers and tables. Text only ever enters the page as text nodes. */
'use strict';

function element(tag, properties, ...children)
{
	const made = Object.assign(document.createElement(tag), properties);

	made.append(...children.filter(child => child !== null && child !== false));
	return made;
}

function box(className, ...children)
{
	return element('div', { className }, ...children);
}

function scaled(value, units)
{
	let unit = 0;

	for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++)
		value /= 1000;
	return (unit ? value.toPrecision(3) : Math.round(value)) + units[unit];
}

function time(nanoseconds)
{
	if (nanoseconds === null || nanoseconds === 0)
		return nanoseconds === null ? 'n/a' : '0';
	return nanoseconds >= 1e12 ? `${Math.round(nanoseconds / 1e9)} s`
				   : scaled(nanoseconds, [ ' ns', ' µs', ' ms', ' s' ]);
}

function count(value)
{
	if (value === null)
		return 'n/a';
	return value < 1e7 ? value.toLocaleString('en-US')
			   : scaled(value, [ '', 'k', 'M', 'G', 'T' ]);
}

function percent(share)
{
	return `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
}

/* A column is its heading, a function from a row to a value, and for a number how to write it. */
function table(columns, rows, sortBy)
{
	const firstRows = 15;
	const body = element('tbody', {});
	const search =
		element('input', { type : 'search', placeholder : 'Search', ariaLabel : 'Search' });
	const more = element('button', {});
	let sorted = columns.findIndex(([ heading ]) => heading === sortBy), descending = true,
	    all = false;

	function compare(first, second)
	{
		const [a, b] = [ first, second ].map(row => columns[sorted][1](row));

		if (a === null || b === null)
			return Number(a === null) - Number(b === null);
		return (descending ? -1 : 1) *
		       (typeof a === 'string' ? a.localeCompare(b, 'en', { numeric : true })
					      : a - b);
	}

	function cell([, value, format ], row)
	{
		const text = value(row) ?? '';

		return format ? element('td', {}, format(value(row)))
			      : element('td', { className : 'text', title : text }, text);
	}

	function fill()
	{
		const wanted = search.value.trim().toLowerCase();
		const found = rows.filter(
			row => columns.some(
				([, value, format ]) =>
					!format &&
					(value(row) ?? '').toLowerCase().includes(wanted)));

		found.sort(compare);
		body.replaceChildren(
			...found.slice(0, all ? undefined : firstRows)
				.map(row => element('tr', {},
						    ...columns.map(column => cell(column, row)))));
		more.textContent = all ? 'Show fewer' : `Show all ${count(found.length)}`;
		more.hidden = found.length <= firstRows;
		headings.forEach((heading, i) => heading.ariaSort = i !== sorted ? null
								    : descending ? 'descending'
										 : 'ascending');
	}

	function sortOn(index)
	{
		descending = index === sorted ? !descending : Boolean(columns[index][2]);
		sorted = index;
		fill();
	}

	const headings =
		columns.map(([ heading, , format ], i) => element(
				    'th', { className : format ? '' : 'text' },
				    element('button', { onclick : () => sortOn(i) }, heading)));

	search.oninput = fill;
	more.onclick = () => {
		all = !all;
		fill();
	};
	fill();
	return box(
		'table', box('controls', search, more),
		box('scroll', element('table', {},
				      element('thead', {}, element('tr', {}, ...headings)), body)));
}
