// What the panel says of a frame and of a person, in plain words.
import { clock, fixed, metres } from "./dom.js";
import { gapBetween } from "./gaps.js";

const MOST_NAMED_MEMBERS = 4;
const FOCAL_SOURCES = { exif: "from EXIF" };

export function frameFacts({ index, shot, eye, figures }, { people, shots, times }, isVideo) {
  return {
    People: isVideo ? `${figures.size} now, ${people.length} in all` : `${people.length}`,
    Frame: isVideo && `${index} of 0–${times.length - 1}`,
    Shot: shot.isOneOfMany && `${shot.index} of 0–${shots.length - 1}`,
    Camera: isVideo && shot.camera_motion,
    "Camera height": shot.has_ground ? metres(eye.y) : "no ground found",
    "Focal length": `${Math.round(shot.focal)} px, ${FOCAL_SOURCES[shot.focal_source] ?? shot.focal_source}`,
  };
}

function restsOn({ support, position, elevation }, { has_ground }) {
  return {
    ground: "the ground",
    raised: has_ground ? `something ${metres(position.y)} high` : "something raised",
    airborne: `nothing: ${has_ground ? `${metres(elevation)} ` : ""}in the air`,
    unseen: "unknown: feet not seen",
  }[support];
}

function company(person) {
  const others = person.members.filter((other) => other !== person);
  if (others.length > MOST_NAMED_MEMBERS) return `${others.length} others`;
  return others.map((other) => `#${other.id}`).join(", ") || "nobody";
}

function nearest(figure, { figures, eye }) {
  const others = [...figures.values()].filter((other) => other !== figure);
  const gap = (other) => other.position.distanceToSquared(figure.position);
  const other = others.reduce((best, other) => (gap(other) < gap(best) ? other : best), others[0]);
  return other && `#${other.id}, ${metres(...gapBetween(figure, other, eye))}`;
}

export function personFacts(person, frame, { times }, isVideo) {
  const [figure, Height] = [frame.figures.get(person), metres(person.height, person.height_std)];
  if (!figure)
    return { Height, "In view": `only ${clock(times[person.first_frame])} to ${clock(times[person.last_frame])}` };
  const world = figure.position.clone().applyMatrix4(frame.shot.worldFromScene);
  return {
    Height,
    Speed: isVideo && `${fixed(figure.speed, 2)} m/s`,
    "From the camera": metres(figure.position.distanceTo(frame.eye), figure.distanceStd),
    "Rests on": restsOn(figure, frame.shot),
    Nearest: nearest(figure, frame),
    "In a group with": company(person),
    "x, y, z": [...world].map((length) => fixed(length, 2)).join(", "),
    Pose: figure.guessed && (isVideo ? "hidden: inferred" : "guessed from the box"),
  };
}
