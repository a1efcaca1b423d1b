import { colourOf } from "./crowd.js";
import { $, element, metres, setFacts, setText } from "./dom.js";
import { personFacts } from "./facts.js";
import { gapBetween } from "./gaps.js";

function hint(first) {
  const text = first ? "a second person for the distance between them." : "a person to measure them.";
  const verbs = [
    element("span", { className: "for-mouse" }, "Click "),
    element("span", { className: "for-touch" }, "Tap "),
  ];
  return element("p", { className: "hint" }, ...verbs, text);
}

/** The chosen people's cards, the latest first. Their elements stay while frames change, so that they can be pressed. */
export class Cards {
  #selected;
  #cards = [];
  #gap = element("b", { id: "gap" });

  constructor(timeline, isVideo, actions) {
    Object.assign(this, { timeline, isVideo, actions });
  }

  #card(person) {
    const [swatch, facts] = [element("i", {}), element("dl", {})];
    const follow = element("button", { className: "for-video", onclick: () => this.actions.follow(person) }, "Follow");
    const close = element(
      "button",
      { ariaLabel: `Clear person ${person.id}`, onclick: () => this.actions.deselect(person) },
      "✕",
    );
    const header = element("header", {}, swatch, element("h2", {}, `Person ${person.id}`), follow, close);
    return { person, swatch, facts, follow, node: element("section", { className: "card" }, header, facts) };
  }

  #build(selected) {
    const [first, second] = (this.#selected = selected);
    this.#cards = selected.map((person) => this.#card(person)).reverse();
    const parts = this.#cards.map((card) => card.node);
    if (second) parts.unshift(element("p", { className: "between" }, this.#gap, `#${first.id} to #${second.id}`));
    else if (this.timeline.people.length) parts.push(hint(first));
    $("#selection").replaceChildren(...parts);
    if (first) $("aside").scrollTo(0, 0);
  }

  show(state, frame) {
    if (state.selected !== this.#selected) this.#build(state.selected);
    for (const { person, swatch, facts, follow } of this.#cards) {
      swatch.style.background = colourOf(person, state);
      follow.ariaPressed = state.followed === person;
      setFacts(facts, personFacts(person, frame, this.timeline, this.isVideo));
    }
    const [a, b] = state.selected.map((person) => frame.figures.get(person));
    setText(this.#gap, a && b ? metres(...gapBetween(a, b, frame.eye)) : "not both in view");
  }
}
