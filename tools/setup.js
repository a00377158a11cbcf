// Installs and builds all that the tests and the benchmarks need.
import { prepareCheckout } from './checkout.js';

prepareCheckout({ forTests: true });
