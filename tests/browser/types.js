// Writes the report's types for TypeScript from its JSON schema, so that the page's script is checked
// against the fields that the report really has.

import { readFileSync, writeFileSync } from "node:fs";

/** @type {(schema: any) => string} */
function typeOf(schema) {
    const choices = schema.oneOf ?? schema.anyOf;
    if (choices) return choices.map(typeOf).join(" | ");
    if (schema.$ref) return schema.$ref.split("/").pop();
    if (schema.const) return JSON.stringify(schema.const);
    if (Array.isArray(schema.type)) {
        return schema.type
            .map((/** @type {string} */ type) => typeOf({ ...schema, type }))
            .join(" | ");
    }
    if (schema.type === "array") return `Array<${typeOf(schema.items)}>`;
    if (schema.type !== "object") return schema.type.replace("integer", "number");
    const fields = Object.entries(schema.properties).map(
        ([name, field]) => `${name}: ${typeOf(field)}`,
    );
    return `{ ${fields.join("; ")} }`;
}

const schema = JSON.parse(readFileSync("../../pdbg-report/report.schema.json", "utf8"));
const types = Object.entries({ Report: schema, ...schema.$defs });
const lines = types.map(([name, type]) => `export type ${name} = ${typeOf(type)};\n`);
writeFileSync("node_modules/report.d.ts", lines.join(""));
