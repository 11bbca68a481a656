// Package abi holds, at run time, what the generator learnt from a vendor's
// headers, and answers for the one release that a process has loaded.
package abi
