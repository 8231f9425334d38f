// Boxes to tick for a user's templates, or a template's users.

import { call } from "./api.js";
import { faint, row } from "./dom.js";
import { checkbox, tick } from "./forms.js";

/**
 * @template {{id: number, name: string}} T
 * @param {T[]} items
 * @param {(item: T) => boolean} isGranted
 * @param {string} ifNone
 */
export function grantBoxes(items, isGranted, ifNone) {
  const boxes = items.map((item) => checkbox(isGranted(item)));
  return {
    element: row(...items.map((item, at) => tick(item.name, boxes[at])), !items.length && faint(ifNone)),
    /** @param {(id: number) => string} path */
    async save(path) {
      for (const [at, box] of boxes.entries())
        if (box.checked !== box.defaultChecked)
          await call(box.checked ? "PUT" : "DELETE", path(items[at].id));
    },
  };
}
