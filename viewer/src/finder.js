import { $ } from "./dom.js";

/** Choosing people without pointing at them: from two lists, or by typing a number. */
export class Finder {
  #lists = [$("#first"), $("#second")];

  constructor({ people, byId }, actions) {
    const box = $("#number");
    for (const list of this.#lists) {
      for (const { id } of people) list.add(new Option(`Person ${id}`, id));
      list.addEventListener("change", () => {
        const chosen = this.#lists.flatMap(({ value }) => (value ? byId.get(Number(value)) : []));
        actions.choose([...new Set(chosen)], list.value ? byId.get(Number(list.value)) : undefined);
      });
    }
    box.addEventListener("input", () => box.setCustomValidity(""));
    $("#finder").addEventListener("submit", (event) => {
      event.preventDefault();
      const person = byId.get(Number(/^\s*#?(\d+)\s*$/.exec(box.value)?.[1]));
      box.setCustomValidity(person ? "" : "Nobody has that number.");
      if (!box.reportValidity()) return;
      box.value = "";
      actions.find(person);
    });
    addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
      const typing = target.matches("select, input:not([type=range])");
      if (/^\d$/.test(key) && !(typing || ctrlKey || metaKey || altKey)) box.focus();
    });
  }

  show({ selected }) {
    this.#lists.forEach((list, i) => (list.value = selected[i]?.id ?? ""));
    this.#lists[1].disabled = !selected.length;
  }
}
