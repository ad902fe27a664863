// Stands in for the package `debug`. With DEBUG set, the proxy agents would print whole requests, with their logins.
module.exports = () => () => {};
