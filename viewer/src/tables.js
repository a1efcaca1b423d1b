// Reading the tables of export/viewer_tables.py.

async function inflated(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Each column by name, as its numbers row after row. */
export async function readTable({ rows, columns, data }) {
  const bytes = await inflated(data);
  const plane = bytes.length / 4;
  const table = {};
  let at = 0;
  for (const [name, width, step] of columns) {
    const values = (table[name] = new Float64Array(rows * width));
    for (let part = 0; part < width; part++)
      for (let row = 0, sum = 0; row < rows; row++, at++) {
        const code =
          bytes[at] | (bytes[at + plane] << 8) | (bytes[at + 2 * plane] << 16) | (bytes[at + 3 * plane] << 24);
        sum += (code >>> 1) ^ -(code & 1);
        values[row * width + part] = sum * step;
      }
  }
  return table;
}

/** The last index from `low` to `high` whose value is at most `value`, in rising `values`; or else `low`. */
export function lastAtMost(values, value, low = 0, high = values.length - 1) {
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}
