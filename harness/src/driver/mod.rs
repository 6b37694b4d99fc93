//! MIOpenDriver.
