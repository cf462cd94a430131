//! Which back end runs a process, and when it has to change.

use crate::model::{Origin, Place};
use crate::process::Conduct;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// The machine's only back end.
    Direct(Place),
    /// qemu-user, for as long as the process keeps to the allow-list.
    Watched,
    /// A real kernel, because of this call.
    Moved(String),
    /// A real kernel, because the config says so.
    Demanded,
    /// qemu-user to the end, since the process cannot have a real kernel.
    Stayed,
}

impl Route {
    pub fn place(&self) -> Place {
        match self {
            Route::Direct(place) => *place,
            Route::Watched | Route::Stayed => Place::User,
            Route::Moved(_) | Route::Demanded => Place::System,
        }
    }

    /// Where the process must start anew, if it must.
    pub fn diversion(&self, conduct: &Conduct) -> Option<Route> {
        match (self, &conduct.needs_host) {
            (Route::Watched, None) => conduct.left_list.clone().map(Route::Moved),
            (Route::Moved(_), Some(_)) => Some(Route::Stayed),
            _ => None,
        }
    }

    /// Whether what the process does later can void or qualify the verdicts that it has given.
    pub fn holds_verdicts(&self) -> bool {
        !matches!(self, Route::Direct(_) | Route::Demanded)
    }

    pub fn origin(&self, conduct: &Conduct) -> Origin {
        let mut origin = Origin::from(self.place());
        match self {
            Route::Direct(_) => {}
            Route::Watched | Route::Stayed => origin.unconfirmed = conduct.left_list.clone(),
            Route::Moved(call) => origin.moved = Some(call.clone()),
            Route::Demanded => origin.moved = Some("`needs-system`".into()),
        }
        origin
    }
}
