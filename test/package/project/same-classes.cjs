// Prints each subpath whose `require` and `import` give the very same things.
async function main() {
  for (const subpath of Object.keys(require('recloser/package.json').exports)) {
    if (subpath.endsWith('.json')) continue;
    const name = subpath.replace('.', 'recloser');
    const required = require(name);
    const imported = Object.entries(await import(name));
    if (imported.length > 0 && imported.every(([key, value]) => required[key] === value)) console.log(name);
  }
}

main();
