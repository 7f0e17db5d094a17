// Package flow checks flow files and decides what their runs do. It reads no
// clock during a run, and touches neither a store nor the network.
//
// [Parse] turns a file into an immutable [Flow]. A [Stepper] takes a run's
// [Header] and one command (Start, Wake, Cancel or Retry), reads what it needs
// through a [Source], and returns [Changes]. [View] makes the run that the API
// shows, and [DryRun] drives the same Stepper in memory.
//
// # What is stored
//
// A run is its Header and its [Row] values, keyed by path. A step instance has
// the path OWNER/BLOCK/ID, as in "invoices/3/approve" or "approve/on.timeout/escalate",
// and a Seq above zero. Rows with a Seq of zero hold only an Output: the run's
// input, the items of a loop, and the like.
//
// # What the runner must guarantee
//
//   - Changes are committed whole, and only if the run's version is still the one
//     that was read with the Header. Otherwise they are thrown away. An error
//     that is not a *tarry.Problem changes nothing, and the call can be repeated.
//   - Wake is called again, with the wake-ups that were not consumed, while
//     Changes.More is set; and after a crash, while Header.Busy is.
//   - Every wait that ends, other than through CancelWaits, gets a [Wake].
//   - Every [Request] gets a Wake, even after Withdraw and after the run's end. A
//     withdrawn one is not tried again. Its Wake is StatusCancelled if it is known
//     to have had no effect, and else tells how its last attempt went.
//   - Every [Signal] reaches its run as a Wake, even if that run has ended.
//   - Wake-ups may repeat and come in any order, but none is lost.
//   - A run's waits and the runs that it called are kept as long as the run.
package flow
