// Making and changing a template.

import { call, get } from "./api.js";
import { faint, heading, html, link, section } from "./dom.js";
import { checkbox, dangerous, field, fields, form, input, select, tick } from "./forms.js";
import { grantBoxes } from "./grants.js";
import { parameterEditor } from "./parameters.js";

/**
 * A file that has gone stays in its list, so that saving never picks another unasked.
 * @type {(names: string[], chosen?: string | null) => string[]}
 */
const including = (names, chosen) => (chosen && !names.includes(chosen) ? [...names, chosen] : names);

/** @param {Visit} visit */
export async function templatePage({ ids: [existing] }) {
  let id = existing;
  const catalog = /** @type {Catalog} */ (await get("catalog"));
  const users = /** @type {User[]} */ (await get("users")).filter((user) => user.role !== "admin");
  const old = /** @type {Template | null} */ (id ? await get(`templates/${id}`) : null);

  const name = input({ required: true, maxlength: 100, value: old?.name, autofocus: !old });
  const description = input({ maxlength: 500, value: old?.description });
  const playbook = select(
    including(
      catalog.playbooks.map((it) => it.name),
      old?.playbook,
    ),
    old?.playbook,
  );
  const inventory = select(including(catalog.inventories, old?.inventory), old?.inventory);
  inventory.required = true;
  const key = select(
    [...including(catalog.key_files, old?.key_file), ["", "As the inventory says"]],
    old && (old.key_file ?? ""),
  );
  const allowLimit = checkbox(old?.allow_limit ?? true);
  const parameters = parameterEditor();
  const grants = grantBoxes(
    users,
    (user) => user.templates.includes(id),
    "There are no operators or viewers yet.",
  );

  const chosen = () => catalog.playbooks.find((it) => it.name === playbook.value);
  const adopt = () => {
    description.placeholder = chosen()?.description ?? "";
    parameters.show(chosen()?.parameters ?? [], chosen()?.built_in ?? false);
  };
  playbook.addEventListener("change", adopt);
  if (old) parameters.show(old.parameters, chosen()?.built_in ?? false);
  else adopt();

  const save = async () => {
    const saved = await call(id ? "PUT" : "POST", id ? `templates/${id}` : "templates", {
      name: name.value,
      description: description.value || description.placeholder,
      playbook: playbook.value,
      inventory: inventory.value,
      key_file: key.value || null,
      allow_limit: allowLimit.checked,
      parameters: parameters.read(),
    });
    id = saved.id;
    await grants.save((user) => `users/${user}/grants/${id}`);
    location.hash = "#/templates";
  };
  const remove = async () => {
    await call("DELETE", `templates/${id}`);
    location.hash = "#/templates";
  };
  const { folders } = catalog;
  const needsInventory = `A template needs an inventory. Put one in ${folders.inventories} on the server, and reload.`;
  const parts = [
    fields(field("Name", name), field("Description", description)),
    fields(
      field("Playbook", playbook, `Built in, or from ${folders.playbooks}`),
      field("Inventory", inventory, `From ${folders.inventories}`),
      field("SSH key file", key, `From ${folders.keys}`),
    ),
    tick("A run may be limited to some of the hosts", allowLimit),
    html("h2", {}, "Parameters", faint("all that an operator can choose")),
    parameters.element,
    html(
      "h2",
      {},
      "Granted to",
      faint("operators may run it, viewers see its results, and admins need no grant"),
    ),
    grants.element,
  ];
  const deletion = old && dangerous("Delete", `Delete “${old.name}”? Only admins will see its runs.`, remove);
  return [
    heading(
      old ? `Edit ${old.name}` : "New template",
      "Files are chosen from the server’s folders. Keys never leave it.",
    ),
    !catalog.inventories.length && html("p", { class: "notice" }, needsInventory),
    section(null, form(parts, "Save", save, link("#/templates", "Cancel", "button"), deletion)),
  ];
}
