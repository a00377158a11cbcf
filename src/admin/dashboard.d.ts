// The build writes this module from page/. It is code, and no file to be read, so that a user's bundler takes it along.

/** The whole dashboard, with its script, styles and icon. */
export declare const html: string;

/** The Content-Security-Policy directives that allow its script and its styles, and no others. */
export declare const allowed: string;
