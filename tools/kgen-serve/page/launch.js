// The fields that describe a CUDA kernel's launch, to and from a request's members.

import { draft } from "./draft.js";

const WORDS = ["kernel", "block", "grid", "shared_bytes"];
const LISTS = ["axes", "shapes"];

export const toList = (text) => text.replace(/\s*([=,])\s*/g, "$1").split(/\s+|,(?=\w+=)/).filter(Boolean);

export const getCuda = () => ({
  cuda: draft.cuda,
  ...Object.fromEntries(WORDS.map((name) => [name, draft[name].trim() || null])),
  ...Object.fromEntries(LISTS.map((name) => [name, toList(draft[name])])),
});

export const getCudaFields = (request) => ({
  cuda: request.cuda,
  ...Object.fromEntries([...WORDS, ...LISTS, "macros"].map((name) => [name, [request[name] ?? []].flat().join(" ")])),
});
