// Runs one compiled expression in a fresh VM. It returns two lines: the
// placeholders that were asked for, and the value as JSON, empty for undefined.
function $evaluate(expression, names, data, hasLongNumbers, markerStart, markerEnd, firstSlot, nowMs) {
  "use strict";
  const { parse, stringify, rawJSON } = JSON;
  const { apply } = Reflect;

  const asked = [];
  const marker = (name, argument) => markerStart + (firstSlot + asked.push([name, `${argument}`]) - 1) + markerEnd;
  globalThis.secret = (name) => marker("secret", name);
  globalThis.callbackUrl = (party) => marker("callbackUrl", party);
  for (const name of ["$callbackUrl", "$party"]) {
    Object.defineProperty(globalThis, name, { get: () => marker(name, "") });
  }

  if (nowMs !== 0) {
    Date.now = () => nowMs;
    globalThis.Date = new Proxy(Date, {
      apply: (Real) => `${new Real(nowMs)}`,
      construct: (Real, parts, target) => Reflect.construct(Real, parts.length > 0 ? parts : [nowMs], target),
    });
  }

  const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  globalThis.btoa = (text) =>
    unescape(encodeURIComponent(text)).replace(/[^]{1,3}/g, (bytes) => {
      const bits = (bytes.charCodeAt(0) << 16) | (bytes.charCodeAt(1) << 8) | bytes.charCodeAt(2);
      return [18, 12, 6, 0].map((shift, i) => (i > bytes.length ? "=" : BASE64[(bits >> shift) & 63])).join("");
    });
  globalThis.atob = (encoded) => {
    const digits = `${encoded}`.replace(/\s|=+\s*$/g, "").replaceAll("-", "+").replaceAll("_", "/");
    if (/[^A-Za-z0-9+/]/.test(digits) || digits.length % 4 === 1) throw new TypeError("atob needs base64");
    return decodeURIComponent(escape(digits.replace(/.{2,4}/g, (group) => {
      const bits = [...group].reduce((sum, digit, i) => sum | (BASE64.indexOf(digit) << (18 - 6 * i)), 0);
      return String.fromCharCode(bits >> 16, (bits >> 8) & 255, bits & 255).slice(0, group.length - 1);
    })));
  };

  // A decimal with more digits than a double holds gets them back if it comes
  // through unchanged, unless two of them round to the same double.
  const spellings = new Map();
  const revive = (key, value, { source }) => {
    if (typeof value !== "number" || source.length < 16 || Number.isSafeInteger(value)) return value;
    if (/^-?\d+$/.test(source)) return BigInt(source);
    if (Number.isFinite(value)) spellings.set(value, (spellings.get(value) ?? source) === source ? source : `${value}`);
    return value;
  };
  BigInt.prototype.toJSON = function () { return rawJSON(`${this}`); };

  function write(key, value) {
    let fault;
    switch (typeof value) {
      case "string": case "boolean":
        return value;
      case "number":
        if (Number.isFinite(value)) return spellings.has(value) ? rawJSON(spellings.get(value)) : value;
        fault = `${value}`;
        break;
      case "object":
        if (value === null) fault = this[key] === null ? undefined : "an invalid date";
        else if (value[Symbol.toStringTag] ?? value instanceof RegExp) fault = `a ${value[Symbol.toStringTag] ?? "RegExp"}`;
        if (fault === undefined) return value;
        break;
      default:
        fault = value === undefined ? "undefined" : `a ${typeof value}`;
    }
    throw `it yields ${fault}${key === "" ? "" : ` at ${stringify(key)}`}, which JSON cannot hold`;
  }

  const scope = Object.setPrototypeOf(parse(data, hasLongNumbers ? revive : undefined), null);
  const value = apply(expression, undefined, names.split(",").map((name) => scope[name]));
  const json = value === undefined ? "" : stringify(value, write);
  return stringify(asked) + "\n" + json;
}
