// Writes the JSON Schema of recloser.yaml, which is kept in the repository so that editors can point at it.
import { writeFileSync } from 'node:fs';
import { jsonSchema } from '../src/gateway/config/schema.js';

writeFileSync('recloser.schema.json', `${JSON.stringify(jsonSchema())}\n`);
