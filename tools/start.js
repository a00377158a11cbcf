// `npm start` runs the demo; with arguments, as in `npm start -- serve --upstream URL`, it runs the real command.
import { prepareCheckout } from './checkout.js';

prepareCheckout({ forTests: false });
if (process.argv.length > 2) {
  await import('../dist/cli/main.js');
} else {
  await import('tsx');
  await import('../examples/demo/main.ts');
}
