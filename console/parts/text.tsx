// Text from users, models and tools. It is never markup, and a character that would hide or reorder it is shown by name.
import { useState } from "preact/hooks";
import { membersOf } from "../../src/doors/http/glimpse.ts";
import { isExactNumber, isJsonObject, type Json } from "../../src/formats/json.ts";
import { visible } from "../../src/formats/text.ts";
import { number } from "../format.ts";

const ODD = /([\p{C}\p{Zl}\p{Zp}])/gu;
const SHOWN_LENGTH = 20_000;
const SHOWN_MEMBERS = 100;
const SHOWN_DEPTH = 3;

function spelledOut(text: string) {
  return text.split(ODD).map((part, index) => {
    const shown = index % 2 === 0 ? part : visible(part);
    return shown === part ? (
      part
    ) : (
      <span key={index} class="odd" title="An invisible or direction-changing character">
        {shown}
      </span>
    );
  });
}

/** `marked` lists the values to highlight. */
export function Text({ value, marked = [] }: { value: string; marked?: readonly string[] }) {
  const needles = marked.filter(Boolean).map((needle) => needle.slice(0, 2000).replace(/[^\p{L}\p{N}]/gu, escaped));
  const parts = needles.length > 0 ? value.split(new RegExp(`(${needles.join("|")})`, "iu")) : [value];
  return (
    <bdi dir="ltr">
      {parts.map((part, index) => (index % 2 ? <mark key={index}>{spelledOut(part)}</mark> : spelledOut(part)))}
    </bdi>
  );
}

const escaped = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** Indented JSON in which such characters are JSON's own escapes, so that it can be edited. */
export function editableJson(value: unknown): string {
  const unit = (text: string) => `\\u${text.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, 2).replace(ODD, (odd) =>
    visible(odd) === odd ? odd : odd.replace(/[\s\S]/g, unit),
  );
}

function Rest({ count, unit, show }: { count: number; unit: string; show(): void }) {
  return (
    <button type="button" class="rest" onClick={show}>
      Show {number(count)} more {unit}
    </button>
  );
}

function LongText({ value, marked }: { value: string; marked: readonly string[] }) {
  const [whole, setWhole] = useState(false);
  const hidden = whole ? 0 : value.length - SHOWN_LENGTH;
  return (
    <>
      <Text value={hidden > 0 ? value.slice(0, SHOWN_LENGTH) : value} marked={marked} />
      {hidden > 0 && <Rest count={hidden} unit="characters" show={() => setWhole(true)} />}
    </>
  );
}

/** Any JSON value: objects as rows of names and values, and text as it would be read. */
export function Value({ value, marked = [], depth = 0 }: { value: Json; marked?: readonly string[]; depth?: number }) {
  const [whole, setWhole] = useState(false);
  const nested = typeof value === "object" && value !== null && !isExactNumber(value);
  const members = nested && depth < SHOWN_DEPTH ? membersOf(value, marked) : [];
  if (members.length === 0) {
    // Text that could pass for another kind of value keeps its quotes.
    const plain = typeof value === "string" && !/^(\s*|-?[\d.]+|true|false|null|[[{].*[\]}])$/.test(value);
    return (
      <div class={plain ? "value" : "value literal"}>
        <LongText value={plain ? value : JSON.stringify(value, null, 2)} marked={marked} />
      </div>
    );
  }
  const hidden = whole ? 0 : members.length - SHOWN_MEMBERS;
  return (
    <>
      <dl class={isJsonObject(value) ? "members" : "members items"}>
        {(hidden > 0 ? members.slice(0, SHOWN_MEMBERS) : members).map(([name, member]) => (
          <div key={name}>
            <dt>
              <Text value={name} />
            </dt>
            <dd>
              <Value value={member} marked={marked} depth={depth + 1} />
            </dd>
          </div>
        ))}
      </dl>
      {hidden > 0 && <Rest count={hidden} unit="entries" show={() => setWhole(true)} />}
    </>
  );
}
