// The side panel. Strings only ever become text nodes.
const SUPPORTS = { ground: "on the ground", raised: "raised", airborne: "in the air", unseen: "feet not seen" };

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function metres(length, std) {
  return `${length.toFixed(2)}${std === undefined ? "" : ` ± ${std.toFixed(2)}`} m`;
}

function facts(rows) {
  const cells = Object.entries(rows).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return element("dl", {}, ...cells);
}

export function describeScene({ camera, has_ground }, people) {
  const summary = facts({
    People: `${people.length}`,
    "Focal length": `${Math.round(camera.focal)} px, ${camera.source}`,
    "Camera height": has_ground ? metres(camera.matrix[13]) : "no ground found",
  });
  document.querySelector("#summary").append(summary);
  for (const { index, number, height } of people)
    document.querySelector("#person").add(new Option(`#${number} · ${metres(height)}`, index));
}

function card(person, people) {
  const gap = (other) => other.position.distanceTo(person.position);
  const others = people.filter((other) => other !== person);
  const nearest = others.reduce((best, other) => (gap(other) < gap(best) ? other : best), others[0]);
  const size = people.filter((other) => other.group === person.group).length;
  const swatch = element("i", {});
  swatch.style.background = person.colour;
  return element(
    "section",
    { className: "card" },
    element("h2", {}, swatch, `Person ${person.number}`),
    facts({
      Height: metres(person.height, person.height_std),
      Distance: metres(person.distance, person.distance_std),
      "x, y, z": person.world.map((length) => (Math.round(100 * length) / 100 + 0).toFixed(2)).join(", "),
      Support: SUPPORTS[person.support],
      Group: size > 1 ? `#${person.group}, of ${size} people` : "alone",
      ...(nearest && { Nearest: `#${nearest.number}, ${metres(gap(nearest))} away` }),
      ...(!person.has_keypoints && { Pose: "guessed from the box" }),
    }),
  );
}

export function describeSelection(selected, people) {
  const [first, second] = selected;
  const parts = selected.map((person) => card(person, people));
  if (second) {
    const gap = element("b", { id: "gap" }, metres(first.position.distanceTo(second.position)));
    parts.unshift(element("p", { className: "between" }, gap, `from #${first.number} to #${second.number}`));
  } else if (people.length) {
    const hint = first ? "Click a second person for the distance between them." : "Click a person to measure them.";
    parts.push(element("p", { className: "hint" }, hint));
  }
  document.querySelector("#selection").replaceChildren(...parts);
}
