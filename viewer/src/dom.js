// Making elements and text. Strings only ever become text nodes.
export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Fill a <dl> with the rows of an object that have a value. */
export function setFacts(list, rows) {
  const texts = Object.entries(rows).flatMap((row) => (row[1] ? row : []));
  while (list.children.length < texts.length) list.append(element("dt", {}), element("dd", {}));
  while (list.children.length > texts.length) list.lastChild.remove();
  texts.forEach((text, i) => setText(list.children[i], text));
}

export function fixed(value, decimals) {
  // Adding zero turns -0 into 0.
  return (Number(value.toFixed(decimals)) + 0).toFixed(decimals);
}

export function metres(length, std) {
  return `${fixed(length, 2)}${std === undefined ? "" : ` ± ${fixed(std, 2)}`} m`;
}

export function clock(seconds) {
  const hundredths = Math.round(100 * seconds);
  return `${Math.floor(hundredths / 6000)}:${fixed((hundredths % 6000) / 100, 2).padStart(5, "0")}`;
}
